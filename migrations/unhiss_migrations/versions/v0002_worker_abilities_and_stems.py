"""Workers say whether they have torch and a usable GPU, and files whose stem is shared get a longer one."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # Not in batch mode: SQLite would drop the old table, and with it every row that refers to a job.
    op.alter_column("jobs", "prefers_gpu", new_column_name="trains_network")
    op.add_column("workers", sa.Column("can_train_networks", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("workers", sa.Column("problem", sa.Text(), nullable=True))
    op.add_column("workers", sa.Column("trains_on_gpu", sa.Boolean(), nullable=False, server_default=sa.false()))
    for table in ("corpus_entries", "items"):
        op.add_column(table, sa.Column("stem", sa.Text(), nullable=True))
