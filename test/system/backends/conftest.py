import pytest
from support.boxes import BACKENDS, box_for


@pytest.fixture(params=BACKENDS)
def box(request, lab):
    return box_for(lab, request.param)
