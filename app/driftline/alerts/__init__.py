"""Sending events to brokers and webhooks."""
