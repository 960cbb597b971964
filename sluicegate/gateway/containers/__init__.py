"""Runs a server's image on the local Docker or Podman, with interception as its only way out."""
