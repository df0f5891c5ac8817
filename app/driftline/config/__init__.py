"""Users' files, validated into domain values."""
