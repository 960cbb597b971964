# An agent's own loop, in a container that reaches the gateway and its model and nothing else. Copy this into ../rules.
version: 1

servers:
  agent:
    image: python:3.13-slim
    agent: true
    may_reach: [anthropic]
    container:
      entrypoint: [python, -u, /app/agent.py]
      mounts: [{source: ../agent, target: /app}]
      user: "65534:65534"
      env: {ANTHROPIC_API_KEY: anthropic-placeholder, MODEL: claude-sonnet-4-5}

destinations:
  anthropic: {preset: anthropic, secret: anthropic}

secrets:
  anthropic: {placeholder: anthropic-placeholder, value: {env: ANTHROPIC_API_KEY}}
