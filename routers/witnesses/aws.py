"""AWS's refusals, in words that name the cause and the fix, and that do not vary."""

from collections.abc import Iterator
from contextlib import contextmanager

from routers.witnesses.base import NotConfirmed

_THROTTLED = {"Throttling", "ThrottlingException", "TooManyRequestsException"}
_DENIED = {"AccessDenied", "AccessDeniedException", "ForbiddenException"}
_BAD_CREDENTIALS = {
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
}


class Throttled(NotConfirmed):
    """AWS asks for fewer calls."""


@contextmanager
def explained(witness: str, iam_prefix: str) -> Iterator[None]:
    """Turn what boto3 raises into NotConfirmed. AWS's own messages hold request ids."""
    from botocore import exceptions

    try:
        yield
    except exceptions.NoRegionError:
        raise NotConfirmed(
            f"no AWS region is set: give the {witness} witness a `region`,"
            " or set AWS_DEFAULT_REGION"
        ) from None
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
        raise NotConfirmed(
            "there are no AWS credentials: give the daemon's service account an IAM role,"
            " or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        ) from None
    except exceptions.ClientError as error:
        code, call = error.response.get("Error", {}).get("Code"), error.operation_name
        if code in _THROTTLED:
            raise Throttled(
                "AWS is throttling this account's calls: make fewer of them,"
                " or ask AWS for a higher request rate"
            ) from None
        if code in _BAD_CREDENTIALS or call.startswith("AssumeRole"):
            message = f"AWS refuses the daemon's credentials ({code}): renew or correct them"
        elif code in _DENIED:
            message = f"AWS denies {iam_prefix}:{call}: allow it in the daemon's IAM policy"
        else:
            message = f"AWS answers {call} with {code}"
        raise NotConfirmed(message) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError):
        raise NotConfirmed("AWS cannot be reached: check the daemon's network access") from None
    except exceptions.BotoCoreError as error:
        raise NotConfirmed(f"AWS cannot be asked: {error}") from None
