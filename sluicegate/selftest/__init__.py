"""Proves with real traffic, in a throwaway instance, that the deployed rules refuse what they should."""
