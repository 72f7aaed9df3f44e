"""The daemon's HTTP side: probes, metrics, sync requests, webhooks and the dashboard."""
