"""What may run: command tiers, rules, approvals, trust and redaction."""
