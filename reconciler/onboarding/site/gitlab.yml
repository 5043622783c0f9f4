# A merge request gets its plan as a comment. A merge applies to staging, then waits for someone to
# start the saved plan for production. A pipeline schedule for the branch "approved", which you add in
# the project's settings, keeps production converged on the last approved commit.
#
# Protect the default branch and "approved", so that only maintainers can merge or push to them: these
# are the approvers. Until "approved" is protected, the schedule applies nothing. The runner must have
# no key of its own.
#
# Set these variables, each scoped to an environment:
#   RECONCILE_SSH_KEY, RECONCILE_SSH_USER, RECONCILE_KNOWN_HOSTS
#     review             an account that can only read: a merge request can use this key
#     staging, production  protected
#   RECONCILE_NOTE_TOKEN   review: a Reporter's access token with the scope api
#   RECONCILE_PUSH_TOKEN   production, protected: a maintainer's token with the scope write_repository
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_PIPELINE_SOURCE == "schedule"

stages: [validate, staging, plan, production]

default:
  image: python:3.12 # on a runner with a way to the cluster

variables:
  GIT_DEPTH: "0"

.on_merge:
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

validate:
  stage: validate
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule"
  script:
    - ci/reconcile validate
    - ci/reconcile validate -i inventories/staging.ini

review:
  stage: validate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  environment: {name: review, action: access}
  resource_group: review-$CI_MERGE_REQUEST_IID
  script:
    - ci/review

staging:
  extends: .on_merge
  stage: staging
  environment: staging
  resource_group: staging
  # 4 is "waiting for running work" and 5 is "stuck". Both show as warnings, and hold up no approval.
  allow_failure: {exit_codes: [4, 5]}
  script:
    - RECONCILE_INVENTORY=inventories/staging.ini ci/apply --wait 30m

plan:
  extends: .on_merge
  stage: plan
  environment: {name: review, action: access}
  script:
    - ci/reconcile --dry-run --out plan.json
  artifacts:
    paths: [plan.json]

production:
  stage: production
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  environment: production
  resource_group: production
  allow_failure: {exit_codes: 4}
  script:
    - |
      [ "$CI_COMMIT_REF_PROTECTED" = true ] || { echo "Protect the default branch first."; exit 1; }
    # First, so that the schedule never undoes the plan. Not forced, so that approving an old
    # pipeline fails here.
    - git push "$CI_SERVER_PROTOCOL://ci:$RECONCILE_PUSH_TOKEN@$CI_SERVER_FQDN/$CI_PROJECT_PATH.git" HEAD:refs/heads/approved
    - ci/apply --plan plan.json --wait 30m

converge:
  stage: production
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  environment: {name: production, action: access}
  resource_group: production
  script:
    # Any developer can push to a branch that isn't protected.
    - |
      [ "$CI_COMMIT_BRANCH $CI_COMMIT_REF_PROTECTED" = "approved true" ] ||
        { echo 'Protect the branch "approved", and run the schedule on it.'; exit 1; }
    # A later commit may have been approved while this job waited for its turn.
    - git fetch --quiet origin refs/heads/approved
    - git checkout --quiet --detach FETCH_HEAD
    - ci/apply
