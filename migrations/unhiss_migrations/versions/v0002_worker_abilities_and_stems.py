"""Workers say whether they have torch and a usable GPU, and files whose stem is shared get a longer one.

Items get reports, pieces and places in locations. Uploads resume, owners take turns, and totals outlast their jobs.
"""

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
        op.add_column(table, sa.Column("problem", sa.Text(), nullable=True))

    for table, name in (("jobs", "is_preview"), ("jobs", "has_helpers"), ("files", "is_piece")):
        op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("jobs", sa.Column("unchanged", sa.Integer(), nullable=False, server_default="0"))
    for name in ("source", "role", "written", "cause"):
        op.add_column("items", sa.Column(name, sa.Text(), nullable=True))
    for name in ("task", "report", "events", "inspection"):
        op.add_column("items", sa.Column(name, sa.JSON(), nullable=True))
    op.add_column("items", sa.Column("parent_id", sa.BigInteger(), nullable=True))
    op.add_column("items", sa.Column("share", sa.Double(), nullable=True))
    op.add_column("items", sa.Column("noise_rank", sa.Integer(), nullable=False, server_default="1000000"))
    op.create_index("ix_items_job_id_noise_rank_id", "items", ["job_id", "noise_rank", "id"])
    op.create_index("ix_items_job_id_role_status_id", "items", ["job_id", "role", "status", "id"])

    op.create_table(
        "uploads",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("received", sa.BigInteger(), nullable=False),
        sa.Column("tus_metadata", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["owner"], ["owners.name"], name="fk_uploads_owner"),
        sa.PrimaryKeyConstraint("id", name="pk_uploads"),
    )
    op.create_index("ix_uploads_owner_id", "uploads", ["owner", "id"])
    op.create_table(
        "locations",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("readers", sa.JSON(), nullable=False),
        sa.Column("writers", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_locations"),
    )
    op.create_table(
        "turns",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("taken_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("owner", name="pk_turns"),
    )
    op.create_table(
        "totals",
        sa.Column("figure", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("figure", "label", name="pk_totals"),
    )
