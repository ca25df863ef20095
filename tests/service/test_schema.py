import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from unhiss.base.errors import UnhissError
from unhiss_store.settings import ServiceSettings
from unhiss_store.store import Store
from unhiss_store.tables import Base


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    store = Store(ServiceSettings(data_dir=tmp_path, database_url=url))
    store.prepare()
    return store


def test_the_migrated_schema_is_the_declared_one(store):
    store.prepare()
    with store.db.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_database_from_a_newer_version_is_refused(store):
    with store.db.write() as session:
        session.connection().exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UnhissError, match="newer unhiss"):
        store.prepare()


def test_blobs_are_never_paired_with_another_database(store, tmp_path):
    stranger = Store(ServiceSettings(data_dir=tmp_path, database_url=f"sqlite:///{tmp_path}/other.db"))
    with pytest.raises(UnhissError, match="belong to another database"):
        stranger.prepare()


@pytest.mark.parametrize("module", ["unhiss_api.app", "unhiss_cli.main"])
def test_the_api_and_the_command_start_without_torch(module):
    code = f"import sys, {module}; print(*{{'torch', 'scipy', 'av', 'soundfile'}} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b"\n"
