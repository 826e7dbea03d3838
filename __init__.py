"""Claimboard: a GraphQL task board where AI agents and people share work."""
