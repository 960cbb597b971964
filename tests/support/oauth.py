"""An OAuth authorization server built on Authlib, which issues JWT access tokens (RFC 9068) per audience (RFC 8707)."""

import secrets
import threading
from dataclasses import dataclass
from types import SimpleNamespace

from authlib.integrations import flask_oauth2
from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import ClientMixin, TokenMixin, grants
from authlib.oauth2.rfc9068 import JWTBearerTokenGenerator, JWTBearerTokenValidator
from flask import Flask, request
from joserfc.jwk import KeySet, RSAKey
from werkzeug.serving import WSGIRequestHandler, make_server

CLIENT_ID = "sluicegate"
CLIENT_SECRET = "client-secret-Zq81xLm42Rv7Tn0c"
ISSUER = "https://auth.corp.example"
_AUTH_METHODS = ["client_secret_basic", "client_secret_post"]


class _InvalidTarget(OAuth2Error):
    error = "invalid_target"


class _Client(ClientMixin):
    def get_client_id(self):
        return CLIENT_ID

    def check_client_secret(self, client_secret):
        return secrets.compare_digest(client_secret, CLIENT_SECRET)

    def check_endpoint_auth_method(self, method, endpoint):
        return True

    def check_grant_type(self, grant_type):
        return True

    def get_allowed_scope(self, scope):
        return scope or ""


@dataclass
class _RefreshToken(TokenMixin):
    value: str
    scope: str

    def check_client(self, client):
        return True

    def get_scope(self):
        return self.scope


class _Quiet(WSGIRequestHandler):
    def log(self, *args):
        pass


class AuthorizationServer:
    """Use as a context manager. It listens on loopback, over TLS if it is given a server-side SSLContext.

    `requests` has the form of every token request, and `issued` every token response. `resources`, if given, lists
    the only audiences that it knows. Refresh tokens work once, and each use returns a new one.
    """

    def __init__(self, *, resources=None, expires_in=3600, tls=None):
        self.resources = resources
        self.expires_in = expires_in
        self.requests = []
        self.issued = []
        self._refresh_tokens = {}
        self._keys = KeySet([RSAKey.generate_key(2048, auto_kid=True)])
        self._http = make_server("127.0.0.1", 0, self._app(), threaded=True, ssl_context=tls, request_handler=_Quiet)
        self.port = self._http.server_port
        self.token_url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/token"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self._http.shutdown()
        self._http.server_close()

    def grant_refresh_token(self, scope=""):
        """What a user's consent would have left behind."""
        token = _RefreshToken(secrets.token_urlsafe(24), scope)
        self._refresh_tokens[token.value] = token
        return token.value

    def accepts(self, token, resource, scopes=()):
        """Whether the resource server `resource`, using Authlib's validator, would take the token for these scopes."""
        keys = self._keys

        class Validator(JWTBearerTokenValidator):
            def get_jwks(self):
                return keys

        validator = Validator(issuer=ISSUER, resource_server=resource)
        try:
            validator.validate_token(validator.authenticate_token(token), [" ".join(scopes)] if scopes else None, None)
        except OAuth2Error:
            return False
        return True

    def _app(self):
        app = Flask(__name__)
        server = flask_oauth2.AuthorizationServer(
            app,
            query_client=lambda client_id: _Client() if client_id == CLIENT_ID else None,
            save_token=self._save,
            resolve_jwks=lambda: self._keys,
        )
        server.register_token_generator("default", self._generator())
        for grant in self._grants():
            server.register_grant(grant)

        @app.post("/token")
        def token():
            self.requests.append(request.form.to_dict())
            resource = request.form.get("resource")
            if resource and self.resources is not None and resource not in self.resources:
                return server.handle_error_response(None, _InvalidTarget())
            # Authlib refuses plain HTTP, which tests use on loopback.
            request.base_url = request.url = f"{ISSUER}/token"
            return server.create_token_response()

        return app

    def _save(self, token, oauth_request):
        self.issued.append(token)
        if "refresh_token" in token:
            scope = oauth_request.refresh_token.scope
            self._refresh_tokens[token["refresh_token"]] = _RefreshToken(token["refresh_token"], scope)

    def _generator(self):
        class Generator(JWTBearerTokenGenerator):
            def get_audiences(self, client, user, scope, request):
                return request.form.get("resource", ISSUER)

        return Generator(
            issuer=ISSUER,
            refresh_token_generator=lambda **_: secrets.token_urlsafe(24),
            expires_generator=lambda *_: self.expires_in,
        )

    def _grants(self):
        live = self._refresh_tokens

        class ClientCredentials(grants.ClientCredentialsGrant):
            TOKEN_ENDPOINT_AUTH_METHODS = _AUTH_METHODS

        class Refresh(grants.RefreshTokenGrant):
            TOKEN_ENDPOINT_AUTH_METHODS = _AUTH_METHODS
            INCLUDE_NEW_REFRESH_TOKEN = True

            def authenticate_refresh_token(self, refresh_token):
                return live.get(refresh_token)

            def authenticate_user(self, refresh_token):
                return SimpleNamespace(get_user_id=lambda: "user")

            def revoke_old_credential(self, refresh_token):
                del live[refresh_token.value]

        return ClientCredentials, Refresh
