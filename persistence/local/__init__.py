"""The PostgreSQL that Claimboard runs itself when it is given no database URL."""
