"""Alembic runs this. The caller holds the lock and the transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="gateway_version")
context.run_migrations()
