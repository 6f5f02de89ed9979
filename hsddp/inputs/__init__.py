"""Settings, and the files that users edit."""
