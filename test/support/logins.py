"""An authorization server that accepts each refresh token once, and the API that it guards."""

import base64
import json
import secrets
import time
import urllib.parse

JSON = {"Content-Type": "application/json"}
ACCOUNT = "account-of-the-user"
OPENAI_CLAIMS = "https://api.openai.com/auth"


def segment(content):
    return base64.urlsafe_b64encode(json.dumps(content).encode()).decode().rstrip("=")


def claims_of(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def fields_of(body):
    text = body.decode()
    return json.loads(text) if text.startswith("{") else dict(urllib.parse.parse_qsl(text))


class Issuer:
    """`issued` has each reply with tokens, and `asked` the fields of each request."""

    def __init__(self, jwts=False, **extra):
        self.jwts, self.extra = jwts, extra
        self.lifetime = 3600
        self.issued, self.asked = [], []
        self.refresh_token = self.access_token = None

    def _jwt(self):
        claims = {
            "email": "user@example.test",
            "exp": int(time.time()) + self.lifetime,
            "jti": secrets.token_hex(8),
            OPENAI_CLAIMS: {"chatgpt_account_id": ACCOUNT, "chatgpt_plan_type": "pro"},
        }
        return f"{segment({'alg': 'RS256'})}.{segment(claims)}.{secrets.token_urlsafe(48)}"

    def grant(self, fields):
        """A status, and the fields of the reply."""
        self.asked.append(fields)
        is_refresh = fields.get("grant_type") == "refresh_token"
        if is_refresh and fields["refresh_token"] != self.refresh_token:
            return 400, {"error": "invalid_grant"}
        self.access_token = f"sk-ant-oat01-{secrets.token_hex(24)}"
        self.refresh_token = f"sk-ant-ort01-{secrets.token_hex(24)}"
        reply = {"token_type": "Bearer", "expires_in": self.lifetime, **self.extra}
        if self.jwts:
            self.access_token, reply["id_token"] = self._jwt(), self._jwt()
        reply |= {"access_token": self.access_token, "refresh_token": self.refresh_token}
        self.issued.append(reply)
        return 200, reply

    def answer(self, request):
        status, reply = self.grant(fields_of(request.read_body()))
        request.reply(json.dumps(reply), status, JSON)

    def accepts(self, request):
        return request.headers["Authorization"] == f"Bearer {self.access_token}"

    def secrets(self):
        """What is secret in each token so far: the part after its prefix, or its signature."""
        names = ("access_token", "refresh_token", "id_token")
        return [reply[name][-40:] for reply in self.issued for name in names if name in reply]

    def assert_no_token_in(self, text):
        assert self.issued and [one for one in self.secrets() if one in text] == []
