import pytest

from tests.support.smtp_service import MailService


@pytest.fixture(scope="module")
def shared_service(shared_upstream):
    """An SMTP service that the upstream's CA vouches for."""
    with MailService(shared_upstream.authority, shared_upstream.authority) as running:
        yield running


@pytest.fixture
def service(shared_service):
    shared_service.reset()
    return shared_service
