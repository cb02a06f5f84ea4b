from jupyter_server.auth import Authorizer


class ByHeader(Authorizer):
    """Allows everything, unless a header of the request names what it is to deny."""

    def is_authorized(self, handler, user, action, resource):
        return not {action, resource} & set(handler.request.headers.get("Deny", "").split())
