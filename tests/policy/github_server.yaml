# The requests that github-mcp-server makes for each tool, read from its source (commit 64a49f34), with one entry for
# each way through the tool. ~ stands for /repos/OWNER/REPO, and REPO{...} for the repository in a GraphQL query.
#
# `drops` lists the repositories for which the proxy has to take an answer as a stranger's, though the tool's result holds
# no such text. There the requests taint and the tool doesn't. In a repository that is on neither list, any may.
get_me: [{sends: [GET /user]}]
get_teams:
  - sends:
      - GET /user
      - &teams '{user(login:$login){organizations(first:100){nodes{login,teams(first:100){nodes{name,slug,description}}}}}}'
    drops: [website, payroll]
  - {with: {user: someone}, sends: [*teams]}
get_team_members: [{sends: ['{organization(login:$org){team(slug:$slug){members(first:100){nodes{login}}}}}']}]

issue_read:
  - with: {method: get}
    sends:
      - GET ~/issues/7
      - >-
        {nodes(ids:$ids){... on Issue{id,FIELD_VALUES,parent{number,title,state,url,author{login},repository{nameWithOwner}},
        closedByPullRequestsReferences(first:5){totalCount,nodes{number,title,state,url,author{login},repository{nameWithOwner}}},
        subIssuesSummary{total,completed,percentCompleted}}}}
  - {with: {method: get_comments}, sends: [GET ~/issues/7/comments?page=2]}
  - {with: {method: get_sub_issues}, sends: [GET ~/issues/7/sub_issues]}
  - with: {method: get_parent}
    sends: ['{REPO{issue(number:7){parent{number,title,state,url,author{login},repository{nameWithOwner}}}}}']
  - with: {method: get_labels}
    sends: ['{REPO{issue(number:7){labels(first:100){nodes{id,name,color,description},totalCount}}}}']
list_issues:
  - sends:
      - &issue-fields >-
        {REPO{issueFields(first:100){nodes{__typename,... on IssueFieldText{id,fullDatabaseId,name,description,dataType,visibility},
        ... on IssueFieldSingleSelect{id,name,options{id,name,description,color,priority}}}}}}
      - >-
        {REPO{issues(first:30){nodes{number,title,body,state,databaseId,author{login},createdAt,updatedAt,
        labels(first:100){nodes{name,id,description}},assignees(first:100){nodes{login}},comments{totalCount},FIELD_VALUES},
        pageInfo{hasNextPage,hasPreviousPage,startCursor,endCursor},totalCount},isPrivate}}
pull_request_read:
  - {with: {method: get}, sends: [GET ~/pulls/7]}
  - {with: {method: get_diff}, sends: [GET ~/pulls/7]}
  - {with: {method: get_status}, sends: [GET ~/pulls/7, GET ~/commits/0a1b/status]}
  - {with: {method: get_check_runs}, sends: [GET ~/pulls/7, GET ~/commits/0a1b/check-runs]}
  - {with: {method: get_files}, sends: [GET ~/pulls/7/files]}
  - {with: {method: get_commits}, sends: [GET ~/pulls/7/commits]}
  - {with: {method: get_reviews}, sends: [GET ~/pulls/7/reviews]}
  - {with: {method: get_comments}, sends: [GET ~/issues/7/comments]}
  - with: {method: get_review_comments}
    sends:
      - >-
        {REPO{pullRequest(number:7){reviewThreads(first:30){nodes{id,isResolved,isOutdated,isCollapsed,
        comments(first:100){nodes{id,body,path,line,author{login},createdAt,updatedAt,url},totalCount}},pageInfo{endCursor},totalCount}}}}
list_pull_requests: [{sends: [GET ~/pulls?state=open]}]
get_discussion: [{sends: ['{REPO{discussion(number:7){number,title,body,createdAt,closed,isAnswered,url,category{name}}}}']}]
get_discussion_comments:
  - sends: ['{REPO{discussion(number:7){comments(first:30){nodes{id,body,isAnswer,replies(first:100){nodes{id,body},totalCount}},pageInfo{endCursor},totalCount}}}}']
list_discussions:
  - sends: ['{REPO{discussions(first:30){nodes{number,title,closed,author{login},category{name},url},pageInfo{endCursor},totalCount}}}']
list_discussion_categories: [{sends: ['{REPO{discussionCategories(first:25){nodes{id,name},pageInfo{endCursor},totalCount}}}']}]
get_label: [{sends: ['{REPO{label(name:$name){id,name,color,description}}}']}]
list_label: [{sends: ['{REPO{labels(first:100){nodes{id,name,color,description},totalCount}}}']}]
list_issue_types:
  - {sends: [GET ~/issue-types]}
  - {with: {repo: null}, sends: [GET /orgs/corp/issue-types]}
get_latest_release: [{sends: [GET ~/releases/latest]}]

get_file_contents:
  - with: {path: "app/[...slug]/.env.example"}
    sends: [GET ~, GET ~/git/ref/heads/main, "GET ~/contents/app/%5B...slug%5D/.env.example?ref=0a1b", GET ~/git/trees/0a1b?recursive=1, GET ~/git/blobs/0a1b]
  - {with: {path: /, ref: feature/x}, sends: [GET ~/git/ref/heads/feature/x, GET ~/contents/?ref=0a1b]}
get_repository_tree: [{sends: [GET ~, GET ~/git/trees/main?recursive=1]}]
get_file_blame:
  - sends:
      - >-
        {REPO{defaultBranchRef{name},object(expression:$ref){__typename,... on Commit{blame(path:$path){ranges{startingLine,endingLine,age,
        commit{oid,message,committedDate,author{name,email,user{login,url}}}}}},... on Tag{target{__typename}}}}}
get_commit:
  - {with: {sha: 0a1b}, sends: [GET ~/commits/0a1b?page=1]}
  - {with: {sha: feature/x}, sends: [GET ~/commits/feature/x], drops: [payroll]}
list_commits: [{sends: [GET ~/commits?sha=main]}]
list_branches: [{sends: [GET ~/branches]}]
list_tags: [{sends: [GET ~/tags]}]
get_tag: [{with: {tag: v1.0}, sends: [GET ~/git/ref/tags/v1.0, GET ~/git/tags/0a1b]}]

search_code: [{sends: [GET /search/code?q=x]}]
search_issues: [{sends: [GET /search/issues?q=x, '{nodes(ids:$ids){... on Issue{id,FIELD_VALUES}}}']}]
search_pull_requests: [{sends: [GET /search/issues?q=x]}]
search_repositories: [{sends: [GET /search/repositories?q=x]}]
search_commits: [{sends: [GET /search/commits?q=x]}]
search_users: [{sends: [GET /search/users?q=x]}]
search_orgs: [{sends: [GET /search/users?q=x]}]
find_duplicate: [{sends: [GET ~/issues/7/semantically_similar]}]
issue_dependency_read: [{sends: [GET ~/issues/7/dependencies/blocked_by, GET ~/issues/7/dependencies/blocking]}]
list_issue_fields: [{sends: [*issue-fields, '{organization(login:$login){issueFields(first:100){nodes{__typename}}}}']}]
list_repository_collaborators: [{sends: [GET ~/collaborators]}]
list_releases: [{sends: [GET ~/releases]}]
get_release_by_tag: [{sends: [GET ~/releases/tags/v1.0]}]
get_gist: [{sends: [GET /gists/0a1b]}]
list_gists: [{sends: [GET /gists, GET /users/someone/gists]}]
list_notifications: [{sends: [GET /notifications, GET ~/notifications]}]
get_notification_details: [{sends: [GET /notifications/threads/1]}]
list_starred_repositories: [{sends: [GET /user/starred, GET /users/someone/starred]}]
projects_get: [{sends: [GET /users/corp, GET /orgs/corp/projectsV2/1/items/2, '{node(id:$id){... on ProjectV2View{name}}}']}]
projects_list: [{sends: [GET /orgs/corp/projectsV2, GET /users/corp/projectsV2/1/fields]}]
actions_get: [{sends: [GET ~/actions/runs/1, GET ~/actions/artifacts/1/zip, GET ~/actions/runs/1/logs]}]
actions_list: [{sends: [GET ~/actions/workflows, GET ~/actions/runs/1/jobs]}]
get_job_logs: [{sends: [GET ~/actions/runs/1/jobs, GET ~/actions/jobs/1/logs]}]

create_issue: [{sends: [POST ~/issues]}]
issue_write:
  - {with: {method: create}, sends: [POST ~/issues]}
  - with: {method: update, issue_fields: [{field_name: Due, delete: true}]}
    sends: [*issue-fields, '{REPO{issue(number:7){FIELD_VALUES}}}', PATCH ~/issues/7, DELETE ~/issues/7/issue-field-values/1]
    drops: [website, payroll]
  - with: {method: update, state: closed, state_reason: duplicate}
    sends:
      - PATCH ~/issues/7
      - '{REPO{issue(number:7){id},duplicateIssue: issue(number:8){id}}}'
      - mutation{closeIssue(input:$input){issue{id,number,url,state}}}
    drops: [website, payroll]
  - with: {method: update, state: open}
    sends: [PATCH ~/issues/7, '{REPO{issue(number:7){id}}}', 'mutation{reopenIssue(input:$input){issue{id,number,url,state}}}']
    drops: [website, payroll]
add_issue_comment:
  - {with: {reaction: eyes}, sends: [POST ~/issues/7/reactions, POST ~/issues/7/comments]}
  - with: {comment_id: 1, reaction: eyes}
    sends: [GET ~/issues/comments/1, POST ~/issues/comments/1/reactions]
    drops: [website, payroll]
create_pull_request:
  - {sends: [POST ~/pulls]}
  - {with: {reviewers: [someone]}, sends: [POST ~/pulls, POST ~/pulls/7/requested_reviewers], drops: [website, payroll]}
update_pull_request:
  - {sends: [PATCH ~/pulls/7, POST ~/pulls/7/requested_reviewers, GET ~/pulls/7], drops: [website, payroll]}
  - with: {draft: true}
    sends: [&is-draft '{REPO{pullRequest(number:7){id,isDraft}}}', 'mutation{convertPullRequestToDraft(input:$input){pullRequest{id,isDraft}}}', GET ~/pulls/7]
    drops: [website, payroll]
  - with: {draft: false}
    sends: [*is-draft, 'mutation{markPullRequestReadyForReview(input:$input){pullRequest{id,isDraft}}}', GET ~/pulls/7]
    drops: [website, payroll]
pull_request_review_write:
  - with: {method: create}
    sends: ['{REPO{pullRequest(number:7){id}}}', 'mutation{addPullRequestReview(input:$input){pullRequestReview{id}}}']
  - with: {method: submit_pending}
    sends:
      - &viewer '{viewer{login}}'
      - &pending '{REPO{pullRequest(number:7){reviews(first:1,author:$author){nodes{id,state,url}}}}}'
      - mutation{submitPullRequestReview(input:$input){pullRequestReview{id}}}
  - with: {method: delete_pending}
    sends: [*viewer, *pending, 'mutation{deletePullRequestReview(input:$input){pullRequestReview{id}}}']
  - {with: {method: resolve_thread}, sends: ['mutation{resolveReviewThread(input:$input){thread{id,isResolved}}}']}
  - {with: {method: unresolve_thread}, sends: ['mutation{unresolveReviewThread(input:$input){thread{id,isResolved}}}']}
add_comment_to_pending_review: [{sends: [*viewer, *pending, 'mutation{addPullRequestReviewThread(input:$input){thread{id}}}']}]
create_branch:
  - {with: {from_branch: main}, sends: [GET ~/git/ref/heads/main, POST ~/git/refs]}
  - {sends: [GET ~, GET ~/git/ref/heads/main, POST ~/git/refs], drops: [website]}
create_or_update_file:
  - {sends: [GET ~/contents/a.md?ref=main, PUT ~/contents/a.md], drops: [website]}
  - {with: {sha: 0a1b}, sends: [GET ~/contents/a.md?ref=main, GET ~/git/trees/main, GET ~/git/blobs/0a1b, PUT ~/contents/a.md]}
push_files:
  - sends: &commit [GET ~/git/ref/heads/fix/x, GET ~/git/commits/0a1b, POST ~/git/trees, POST ~/git/commits, PATCH ~/git/refs/heads/fix/x]
    drops: [website]
  - {sends: [GET ~, PUT ~/contents/README.md, POST ~/git/refs], drops: [website]}
delete_file: [{sends: *commit}]
merge_pull_request: [{sends: [PUT ~/pulls/7/merge]}]
add_reply_to_pull_request_comment: [{sends: [POST ~/pulls/comments/1/reactions, POST ~/pulls/7/comments]}]
update_pull_request_branch: [{sends: [PUT ~/pulls/7/update-branch]}]
label_write:
  - {with: {method: create}, sends: ['{REPO{id}}', 'mutation{createLabel(input:$input){label{name,id}}}']}
  - {with: {method: update}, sends: [&label '{REPO{label(name:$name){id,name}}}', 'mutation{updateLabel(input:$input){label{name,id}}}']}
  - {with: {method: delete}, sends: [*label, 'mutation{deleteLabel(input:$input){clientMutationId}}']}
discussion_comment_write:
  - sends:
      - '{REPO{discussion(number:7){id}}}'
      - '{node(id:$id){... on DiscussionComment{id,discussion{id}}}}'
      - mutation{addDiscussionComment(input:$input){comment{id,url}}}
      - mutation{updateDiscussionComment(input:$input){comment{id,url}}}
      - mutation{deleteDiscussionComment(input:$input){comment{id,url}}}
      - mutation{markDiscussionCommentAsAnswer(input:$input){discussion{id,url}}}
      - mutation{unmarkDiscussionCommentAsAnswer(input:$input){discussion{id,url}}}
sub_issue_write: [{sends: [POST ~/issues/7/sub_issues, DELETE ~/issues/7/sub_issue, PATCH ~/issues/7/sub_issues/priority]}]
projects_write:
  - sends:
      - '{organization(login:$owner){projectV2(number:1){id}}}'
      - PATCH /orgs/corp/projectsV2/1/items/2
      - DELETE /users/corp/projectsV2/1/items/2
      - mutation{createProjectV2(input:$input){projectV2{id,title}}}
      - mutation{addProjectV2ItemById(input:$input){item{id}}}
      - 'mutation{item0: updateProjectV2ItemFieldValue(input:$input){projectV2Item{id}}}'
      - 'mutation{item0: clearProjectV2ItemFieldValue(input:$input){projectV2Item{id}}}'
      - mutation{setIssueFieldValue(input:$input){issue{id,url}}}
      - mutation{createProjectV2StatusUpdate(input:$input){statusUpdate{id,body}}}
      - mutation{createProjectV2Field(input:$input){projectV2Field{__typename}}}
      - mutation{updateProjectV2Field(input:$input){projectV2Field{__typename}}}
      - mutation{createProjectV2View(input:$input){projectV2View{id,name}}}
      - mutation{updateProjectV2View(input:$input){projectV2View{id,name}}}
      - mutation{deleteProjectV2View(input:$input){projectV2View{id}}}
create_gist: [{sends: [POST /gists]}]
update_gist: [{sends: [PATCH /gists/0a1b]}]
