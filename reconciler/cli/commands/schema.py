"""`reconcile schema`."""

import json

import click

from reconciler.cli.options import site_options

DOCUMENTS = ("policy", "snapshot", "demand", "plan", "state", "journal")


@click.command(epilog="Example: reconcile schema > policy.schema.json")
@click.argument("document", type=click.Choice(DOCUMENTS, case_sensitive=False), default="policy")
@site_options
def command(document: str) -> None:
    """Print a document's JSON Schema. The default is the policy's."""
    if document == "policy":
        from reconciler.config.policy.schema import SCHEMA as schema
    else:
        from reconciler.documents.schemas import document_schema

        schema = document_schema(document)
    click.echo(json.dumps(schema, indent=2))
