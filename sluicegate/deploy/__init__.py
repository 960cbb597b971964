"""Runs the rules' images where the gateway doesn't start them itself: under compose, and on Kubernetes."""
