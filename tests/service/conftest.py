import pytest

from tests.support.processes import Redis
from tests.support.service import Service


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("embedded"), workers=1, UNHISS_MAX_FILE_BYTES="20000000") as service:
        yield service


@pytest.fixture(scope="session")
def scaled(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("scaled")
    redis = Redis(folder)
    variables = {"UNHISS_BROKER_URL": redis.url, "UNHISS_DATABASE_URL": postgres.new_database()}
    with Service(folder, UNHISS_MAX_FILE_BYTES="20000000", **variables) as service:
        service.add_worker()
        yield service
    redis.kill()


@pytest.fixture(scope="session", params=["embedded", "scaled"])
def service(request):
    """Tests that take this run on SQLite with runners, and again on PostgreSQL with Celery and Redis."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["embedded", pytest.param("scaled", marks=pytest.mark.slow)])
def either_service(request):
    """The same, with the second run in the slow suite."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def api(service):
    with service.new_owner() as caller:
        yield caller
