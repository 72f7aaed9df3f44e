"""The status of the routing objects: their controller has seen the change, and no more."""

from typing import Any

from plans.traffic import Proof
from routers.base import Router
from routers.witnesses.base import NotConfirmed, Question, Witness, WitnessSettings


class StatusWitness(Witness[WitnessSettings]):
    type = "status"
    settings_model = WitnessSettings
    proof = Proof.ACCEPTED
    automatic = True

    def applies(self, router: Router[Any]) -> bool:
        return router.reports_status

    def confirm(self, question: Question) -> None:
        # Status holds no weights: it acknowledges whatever the object says now.
        for key, wanted in question.written().edited.items():
            if wanted.get("spec") != question.objects.read(key).get("spec"):
                raise NotConfirmed(f"{key} does not carry the split")
        router, split, objects = question.router, question.split, question.objects
        if question.returns:
            fault = router.unaccepted_return(split, objects, question.corroborated)
        else:
            fault = router.unaccepted(split, objects)
        if fault:
            raise NotConfirmed(fault)
