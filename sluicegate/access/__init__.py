"""Who may use the admin API and the console: named tokens, sign-ins and OpenID Connect."""
