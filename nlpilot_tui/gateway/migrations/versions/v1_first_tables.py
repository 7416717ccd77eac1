"""Keys, usage, skills and the model that is served."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "access_keys",
        sa.Column("digest", sa.String(64), primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("ending", sa.String(4), nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("revoked", sa.Double),
        sa.Column("rate_limit", sa.Integer),
        sa.Column("budget", sa.Double),
        sa.Column("minute_start", sa.Double, nullable=False),
        sa.Column("minute_requests", sa.Integer, nullable=False),
    )
    live = sa.text("revoked IS NULL")
    op.create_index(
        "one_live_key_a_name", "access_keys", ["name"], unique=True, sqlite_where=live, postgresql_where=live
    )
    counts = ("requests", "estimated", "input", "cached", "output")
    op.create_table(
        "monthly_usage",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("month", sa.String(7), primary_key=True),
        sa.Column("model", sa.Text, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in counts),
        sa.Column("cost", sa.Double, nullable=False),
    )
    op.create_table(
        "skills",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("manual", sa.Boolean, nullable=False),
        sa.Column("digest", sa.String(64), nullable=False),
    )
    op.create_table(
        "served_model",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("priced", sa.Boolean, nullable=False),
    )
