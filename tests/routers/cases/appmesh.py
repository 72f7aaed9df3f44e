from tests.support.router_cases import Case

NODE = """
---
apiVersion: appmesh.k8s.aws/v1beta2
kind: VirtualNode
metadata: {name: NAME}
spec:
  podSelector:
    matchLabels: {app: web}
"""

ROUTING = """
apiVersion: appmesh.k8s.aws/v1beta2
kind: VirtualService
metadata: {name: front}
spec:
  provider: {virtualRouter: {virtualRouterRef: {name: routes}}}
---
apiVersion: appmesh.k8s.aws/v1beta2
kind: VirtualRouter
metadata: {name: routes}
spec:
  listeners: [{portMapping: {port: 80, protocol: http}}]
  routes:
    - name: main
      httpRoute:
        match: {prefix: /}
        action:
          weightedTargets:
            - {virtualNodeRef: {name: new}, weight: 0}
            - {virtualNodeRef: {name: old}, weight: 100}
    - name: admin
      httpRoute:
        match: {prefix: /admin}
        action:
          weightedTargets:
            - {virtualNodeRef: {name: admin}, weight: 1}
"""

CASES = [
    Case(
        name="appmesh",
        router="appMesh",
        config="""
            virtualService: {name: front, routes: [main]}
            virtualNodeGroup:
              stableVirtualNodeRef: {name: old}
              canaryVirtualNodeRef: {name: new}
        """,
        objects=ROUTING + NODE.replace("NAME", "old") + NODE.replace("NAME", "new"),
        owns=(
            r"/spec/routes/0/httpRoute/action/weightedTargets/\d/weight",
            r"/spec/podSelector/matchLabels/rollouts-pod-template-hash",
        ),
        unfit=("virtualNodeRef: {name: new}", "virtualNodeRef: {name: other}"),
    )
]
