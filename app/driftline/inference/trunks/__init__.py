"""Frozen timm backbones with early exits, shared by every classifier."""
