"""The asset that triggers a model's nightly DAG, and the asset that its incidents update."""

from airflow.sdk import Asset, AssetAlias, Context
from airflow.sdk.definitions.asset import BaseAsset

from scorewatch.config.model import Model


def build_asset_condition(name_or_uri: str) -> BaseAsset:
    """Return the asset condition for `name_or_uri`.

    For a URI, the reference also matches an asset whose producer gave it a different name.
    """
    return (
        Asset(name_or_uri) | Asset.ref(uri=name_or_uri)
        if "://" in name_or_uri
        else Asset.ref(name=name_or_uri)
    )


def build_incidents_alias(model: Model) -> AssetAlias:
    """Return the alias for the incident events of `model`.

    A task updates a plain outlet on every success, but an alias only when it adds an event.
    """
    return AssetAlias(f"scorewatch_{model.name}_incidents")


def emit_incident_events(model: Model, context: Context) -> None:
    """Add an event for each incident that opened, worsened or changed since the last `notify`."""
    from scorewatch.notifications.deduplication import load_incidents_to_notify
    from scorewatch.store.database import open_database
    from scorewatch.store.versions import load_model_versions

    asset = Asset(f"scorewatch://{model.name}/incidents")
    for version in load_model_versions(open_database(), model.name):
        for incident in load_incidents_to_notify(version):
            if incident.notification in ("opened", "worsened", "changed"):
                context["outlet_events"][build_incidents_alias(model)].add(
                    asset,
                    extra={
                        "model": model.name,
                        "version": version.version,
                        "incident": incident.id,
                        "event": incident.notification,
                        "severity": incident.severity,
                        "action": incident.action,
                        "cause": incident.cause,
                        "date": str(version.as_of),
                    },
                )
