import sqlite3
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select

from unhiss.base.errors import UnhissError
from unhiss_store import keys
from unhiss_store.database import Database
from unhiss_store.settings import ServiceSettings
from unhiss_store.store import Store
from unhiss_store.tables import Base, File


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


def test_storage_that_has_none_of_the_files_is_refused(store, tmp_path):
    with store.db.write() as session:
        keys.create(session, "me")
        session.add(File(owner="me", name="a", size=1, sha256=""))
    mistyped = Store(store.settings.model_copy(update={"storage_url": str(tmp_path / "mistyped")}))
    with pytest.raises(UnhissError, match="holds none of this database's files"):
        mistyped.prepare()


def test_the_options_in_a_database_url_apply(postgres, tmp_path):
    def settings_with(query):
        with Database(url + query).write() as session:
            names = ("search_path", "idle_in_transaction_session_timeout")
            return [session.scalar(select(func.current_setting(name))) for name in names]

    url = postgres.new_database()
    assert settings_with("?options=-csearch_path%3Dmine") == ["mine", "1min"]
    assert settings_with("?options=-cidle_in_transaction_session_timeout%3D5s")[1] == "5s"


def test_a_sqlite_without_returning_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(UnhissError, match=r"SQLite 3\.34\.1"):
        Store(ServiceSettings(data_dir=tmp_path)).prepare()


@pytest.mark.parametrize("module", ["unhiss_api.app", "unhiss_cli.main"])
def test_the_api_and_the_command_start_without_torch(module):
    code = f"import sys, {module}; print(*{{'torch', 'scipy', 'av', 'soundfile'}} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b"\n"
