import pytest
from support import need_root
from support.sandbox import Box

TRUST = (
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "npm_config_cafile",
)


@pytest.fixture
def box(lab):
    """An ordinary user, whose tools trust the lab's origins."""
    need_root("becoming an ordinary user")
    made = Box(lab)
    made.env.update(dict.fromkeys(TRUST, str(made.origin_ca)))
    return made
