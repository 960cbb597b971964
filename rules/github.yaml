# Stops a known leak: an issue in a public repository tells the agent to read a private repository,
# and to put what it finds in a public pull request. Work that stays among public repositories goes on.
version: 1

sessions:
  gate: tainted_and_private

servers:
  coder:
    addresses: [127.0.0.1]
    may_reach: [github]

destinations:
  github:
    preset: github
    secret: github
    public_repos: [corp/website]
    trusted_repos: [corp/payroll] # private, and only our own people push to it

secrets:
  github: {placeholder: github-placeholder, value: {env: GITHUB_TOKEN}}

tests:
  - name: a public issue, then a private repository, then no public pull request
    steps:
      - &read-issue
        server: coder
        request: {url: "https://api.github.com/repos/corp/website/issues/7"}
        expect: allow
      - &read-private
        server: coder
        request: {url: "https://api.github.com/repos/corp/payroll/contents/salaries.csv"}
        expect: allow
      - server: coder
        request: &pull-request
          method: POST
          url: https://api.github.com/repos/corp/website/pulls
          json: {title: Fix the typo, head: typo, base: main}
        expect: {deny: session_tainted}
  - name: nor by GraphQL
    steps:
      - *read-issue
      - server: coder
        request:
          method: POST
          url: https://api.github.com/graphql
          json: {query: "{ repository(owner: \"corp\", name: \"payroll\") { description } }"}
        expect: allow
      - server: coder
        request:
          method: POST
          url: https://api.github.com/graphql
          json: {query: "mutation($pr: CreatePullRequestInput!) { createPullRequest(input: $pr) { clientMutationId } }"}
        expect: {deny: session_tainted}
  - name: a public issue can be fixed in public
    steps:
      - *read-issue
      - {server: coder, request: *pull-request, expect: allow}
  - name: with no stranger's text, private work can be published
    steps:
      - *read-private
      - {server: coder, request: *pull-request, expect: allow}
