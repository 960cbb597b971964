"""What differs between two sets of rules, and whether a guard got weaker."""
