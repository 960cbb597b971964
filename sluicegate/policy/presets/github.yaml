# GitHub's REST and GraphQL APIs. A repository that the rules don't name counts as private, and as a stranger's.
# Keys, hooks, collaborators, secrets, transfers and visibility can't be changed through this preset.
hosts: [api.github.com]
credential: {header: Authorization, refuse: {query: [access_token, client_id, client_secret]}}

x-public: &public {github.public: {one_of: [true]}}
x-trusted: &trusted {github.trusted: {one_of: [true]}}
x-code: &code
  - /repos/{owner}/{repo}
  - /repos/{owner}/{repo}/readme/**
  - /repos/{owner}/{repo}/contents/**
  - /repos/{owner}/{repo}/git/**
  - /repos/{owner}/{repo}/branches
  - /repos/{owner}/{repo}/tags
  - /repos/{owner}/{repo}/commits
x-refs: &refs ["/repos/{owner}/{repo}/branches/*", "/repos/{owner}/{repo}/commits/*"]
# A name with a slash, escaped or not, could be a path to something else, such as a branch's protection.
x-one-name: &one-name {path: {matches: "(/[^/]+){5}"}}
# What comes back from these is what was sent.
x-creates: &creates
  - /repos/{owner}/{repo}/issues
  - /repos/{owner}/{repo}/issues/*/comments
  - /repos/{owner}/{repo}/git/blobs
  - /repos/{owner}/{repo}/git/commits
  - /repos/{owner}/{repo}/git/refs
  - /repos/{owner}/{repo}/contents/**
# What comes back from these may hold another person's text.
x-changes: &changes
  - /repos/{owner}/{repo}/issues/**
  - /repos/{owner}/{repo}/pulls/**
  - /repos/{owner}/{repo}/labels/**
  - /repos/{owner}/{repo}/milestones/**
  - /repos/{owner}/{repo}/contents/**
  - /repos/{owner}/{repo}/git/**
  - /repos/{owner}/{repo}/merges
x-writes: &writes [POST, PUT, PATCH, DELETE]

routes:
  - {methods: [GET], path: [/rate_limit, /meta], effect: read_only, output: trusted, private: false}
  - {methods: [GET], path: [/user, /user/teams], effect: read_only, output: trusted}

  # A fork's commits can be read through the parent, so even a public repository's code is untrusted.
  - {methods: [GET, HEAD], path: *code, when: *public, effect: read_only, private: false}
  - {methods: [GET, HEAD], path: *code, when: *trusted, effect: read_only, output: trusted}
  - {methods: [GET, HEAD], path: *refs, when: {<<: [*public, *one-name]}, effect: read_only, private: false}
  - {methods: [GET, HEAD], path: *refs, when: {<<: [*trusted, *one-name]}, effect: read_only, output: trusted}
  # Not timelines, alerts or draft releases, which show private things even in a public repository.
  - methods: [GET, HEAD]
    path:
      - /repos/{owner}/{repo}/issues
      - /repos/{owner}/{repo}/issues/{number}
      - /repos/{owner}/{repo}/pulls
      - /repos/{owner}/{repo}/pulls/{number}
      - /repos/{owner}/{repo}/issues/{number}/comments
      - /repos/{owner}/{repo}/issues/{number}/labels
      - /repos/{owner}/{repo}/pulls/{number}/comments
      - /repos/{owner}/{repo}/pulls/{number}/commits
      - /repos/{owner}/{repo}/pulls/{number}/files
      - /repos/{owner}/{repo}/pulls/{number}/reviews
      - /repos/{owner}/{repo}/labels/**
      - /repos/{owner}/{repo}/milestones/**
    when: {<<: *public, path.number: {matches: '\d+|comments', absent: true}}
    effect: read_only
    private: false
  - {methods: [GET, HEAD], effect: read_only}

  - {methods: [POST, PUT], path: *creates, when: *public, output: trusted, private: false}
  - {methods: [POST, PUT], path: *creates, when: *trusted, effect: internal_write, output: trusted}
  # A pull request that is made from an issue, or from a fork, comes back with a stranger's text.
  - methods: [POST]
    path: /repos/{owner}/{repo}/pulls
    when: {<<: *public, $.issue: {absent: true}, $.head_repo: {absent: true}, $.head: {matches: "[^:]+"}}
    output: trusted
    private: false
  # These name a second issue by its id. It may be in any repository, and may come back in the answer.
  - methods: *writes
    path: ["/repos/{owner}/{repo}/issues/*/sub_issue*/**", "/repos/{owner}/{repo}/issues/*/dependencies/**"]
  - {methods: *writes, path: *changes, when: *public, private: false}
  - {methods: *writes, path: *changes, when: *trusted, effect: internal_write}
  - {methods: *writes, path: *changes}
  - {methods: [POST, PATCH], path: [/gists, /gists/*]}

  - methods: [POST]
    path: /graphql
    when: {github.operation: {one_of: [query]}, <<: *public}
    effect: read_only
    private: false
  - {methods: [POST], path: /graphql, when: {github.operation: {one_of: [query]}}, effect: read_only}
  # A mutation names its repository by an opaque id, and may select anything in its answer.
  - methods: [POST]
    path: /graphql
    require:
      github.mutations:
        one_of: [
          addComment, updateIssueComment, createIssue, updateIssue, closeIssue, reopenIssue,
          createPullRequest, updatePullRequest, closePullRequest, reopenPullRequest, mergePullRequest,
          markPullRequestReadyForReview, requestReviews, addPullRequestReview, submitPullRequestReview,
          addPullRequestReviewThread, addPullRequestReviewThreadReply, resolveReviewThread, unresolveReviewThread,
          addLabelsToLabelable, removeLabelsFromLabelable, addAssigneesToAssignable, removeAssigneesFromAssignable,
          addReaction, removeReaction, createDiscussion, addDiscussionComment,
          createRef, updateRef, createCommitOnBranch, __typename,
        ]
