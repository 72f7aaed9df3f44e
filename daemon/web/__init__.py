"""The HTTP server: health, metrics, webhooks and the dashboard."""
