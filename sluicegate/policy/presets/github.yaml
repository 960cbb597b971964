# GitHub's REST and GraphQL APIs. A repository that the rules don't name counts as private, and as a stranger's.
# Keys, hooks, collaborators, secrets, transfers and visibility can't be changed through this preset.
hosts: [api.github.com]
credential: {header: Authorization, refuse: {query: [access_token, client_id, client_secret]}}
path_aliases:
  # Further pages, and a repository that was renamed, are linked by its id.
  /repos/{owner}/{repo}: /repositories/{repository}
  # GitHub Enterprise Server.
  /: /api/v3/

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
x-one-name: &one-name {path: {matches: "(/api/v3)?/(repos/[^/]+|repositories)(/[^/]+){3}"}}
# What comes back from these is what was sent.
x-creates: &creates
  - /repos/{owner}/{repo}/issues
  - /repos/{owner}/{repo}/issues/*/comments
  - /repos/{owner}/{repo}/git/blobs
  - /repos/{owner}/{repo}/git/commits
  - /repos/{owner}/{repo}/git/refs
  - /repos/{owner}/{repo}/contents/**
  - /repos/{owner}/{repo}/issues/*/reactions
  - /repos/{owner}/{repo}/issues/comments/*/reactions
  - /repos/{owner}/{repo}/pulls/comments/*/reactions
  - /repos/{owner}/{repo}/pulls/*/merge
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
# A pull request that is made from an issue, or from a fork, comes back with a stranger's text.
x-own-branch: &own-branch {$.issue: {absent: true}, $.head_repo: {absent: true}, $.head: {matches: "[^:]+"}}
x-graphql: &graphql {methods: [POST], path: [/graphql, /api/graphql]}
x-query: &query {github.operation: {one_of: [query]}}
x-ids: &ids
  github.fields: {one_of: [repository, issue, pullRequest, discussion, reviews, nodes, id, url, state, isDraft]}
x-mutations: &mutations
  github.mutations:
    one_of: [
      addComment, updateIssueComment, createIssue, updateIssue, closeIssue, reopenIssue, setIssueFieldValue,
      createPullRequest, updatePullRequest, closePullRequest, reopenPullRequest, mergePullRequest,
      markPullRequestReadyForReview, convertPullRequestToDraft, requestReviews,
      addPullRequestReview, submitPullRequestReview, deletePullRequestReview,
      addPullRequestReviewThread, addPullRequestReviewThreadReply, resolveReviewThread, unresolveReviewThread,
      createLabel, updateLabel, deleteLabel, addLabelsToLabelable, removeLabelsFromLabelable,
      addAssigneesToAssignable, removeAssigneesFromAssignable, addReaction, removeReaction,
      createDiscussion, addDiscussionComment, updateDiscussionComment, deleteDiscussionComment,
      markDiscussionCommentAsAnswer, unmarkDiscussionCommentAsAnswer,
      createProjectV2, addProjectV2ItemById, updateProjectV2ItemFieldValue, clearProjectV2ItemFieldValue,
      createProjectV2StatusUpdate, createProjectV2Field, updateProjectV2Field,
      createProjectV2View, updateProjectV2View, deleteProjectV2View,
      createRef, updateRef, createCommitOnBranch, __typename,
    ]

routes:
  - {methods: [GET], path: [/rate_limit, /meta], effect: read_only, output: trusted, private: false}
  - {methods: [GET], path: [/user, /user/teams], effect: read_only, output: trusted}

  # One ref comes back as the name that was asked for, and a hash.
  - methods: [GET, HEAD]
    path: /repos/{owner}/{repo}/git/ref/**
    when: *public
    effect: read_only
    output: trusted
    private: false
  # A fork's commits can be read through the parent, so even a public repository's code is untrusted.
  - {methods: [GET, HEAD], path: *code, when: *public, effect: read_only, private: false}
  - {methods: [GET, HEAD], path: *code, when: *trusted, effect: read_only, output: trusted}
  - {methods: [GET, HEAD], path: *refs, when: {<<: [*public, *one-name]}, effect: read_only, private: false}
  - {methods: [GET, HEAD], path: *refs, when: {<<: [*trusted, *one-name]}, effect: read_only, output: trusted}
  - &posts
    methods: [GET]
    path:
      - /repos/{owner}/{repo}/issues
      - /repos/{owner}/{repo}/issues/{number}/comments
      - /repos/{owner}/{repo}/pulls/{number}/reviews
    when: {<<: *public, path.number: &number {matches: '\d+', absent: true}}
    effect: read_only
    output: github.posts
    private: false
  - {<<: *posts, when: {path.number: *number}, private: true}
  - &post
    <<: *posts
    path: ["/repos/{owner}/{repo}/issues/{number}", "/repos/{owner}/{repo}/issues/comments/{number}"]
    output: github.post
  - {<<: *post, when: {path.number: *number}, private: true}
  - {methods: [GET], path: /search/issues, effect: read_only, output: github.found}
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
      - /repos/{owner}/{repo}/issues/comments/{number}
      - /repos/{owner}/{repo}/pulls/comments/{number}
      - /repos/{owner}/{repo}/commits/**
      - /repos/{owner}/{repo}/releases/latest
      - /repos/{owner}/{repo}/issue-types
      - /repos/{owner}/{repo}/labels/**
      - /repos/{owner}/{repo}/milestones/**
    when: {<<: *public, path.number: {matches: '\d+|comments', absent: true}}
    effect: read_only
    private: false
  - {methods: [GET, HEAD], effect: read_only}

  - {methods: [POST, PUT], path: *creates, when: *public, output: trusted, private: false}
  - {methods: [POST, PUT], path: *creates, when: *trusted, effect: internal_write, output: trusted}
  - {methods: [PATCH], path: "/repos/{owner}/{repo}/git/refs/**", when: *public, output: trusted, private: false}
  - methods: *writes
    path: ["/repos/{owner}/{repo}/git/**", "/repos/{owner}/{repo}/contents/**"]
    when: *trusted
    effect: internal_write
    output: trusted
  - &pull
    methods: [POST]
    path: /repos/{owner}/{repo}/pulls
    when: {<<: [*public, *own-branch]}
    output: trusted
    private: false
  - {<<: *pull, when: {<<: [*trusted, *own-branch]}, effect: internal_write, private: true}
  # These name a second issue by its id. It may be in any repository, and may come back in the answer.
  - methods: *writes
    path: ["/repos/{owner}/{repo}/issues/*/sub_issue*/**", "/repos/{owner}/{repo}/issues/*/dependencies/**"]
  - {methods: *writes, path: *changes, when: *public, private: false}
  - {methods: *writes, path: *changes, when: *trusted, effect: internal_write}
  - {methods: *writes, path: *changes}
  - {methods: [POST], path: /gists, output: trusted}
  - {methods: [POST, PATCH], path: /gists/*}
  - {methods: [PATCH, DELETE], path: [/orgs/*/projectsV2/*/items/*, /users/*/projectsV2/*/items/*]}

  # Nobody writes an id or a state.
  - {<<: *graphql, when: {<<: [*query, *public, *ids]}, effect: read_only, output: trusted, private: false}
  - {<<: *graphql, when: {<<: [*query, *trusted, *ids]}, effect: read_only, output: trusted}
  - <<: *graphql
    when: {<<: *query, github.fields: {one_of: [viewer, login]}}
    effect: read_only
    output: trusted
    private: false
  - <<: *graphql
    when: {<<: *query, github.fields: {one_of: [organization, team, members, nodes, login]}}
    effect: read_only
    output: trusted
  # A file's blame is code.
  - <<: *graphql
    when:
      <<: [*query, *trusted]
      github.fields:
        one_of: [
          repository, defaultBranchRef, object, target, blame, ranges, startingLine, endingLine, age, commit, oid,
          message, committedDate, author, name, email, user, login, url, __typename,
        ]
    effect: read_only
    output: trusted
  - {<<: *graphql, when: {<<: [*query, *public]}, effect: read_only, private: false}
  - {<<: *graphql, when: *query, effect: read_only}
  # A mutation names its repository by an opaque id. Its answer is a receipt only if it selects no more than these.
  - <<: *graphql
    when:
      github.fields:
        one_of: [
          issue, pullRequest, pullRequestReview, thread, label, comment, discussion,
          id, number, url, name, state, isDraft, isResolved, clientMutationId,
        ]
    require: *mutations
    output: trusted
    private: false
  - {<<: *graphql, require: *mutations}
