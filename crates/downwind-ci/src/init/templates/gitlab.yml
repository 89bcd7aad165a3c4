# The planning job writes a child pipeline, which holds the shards and the gate.
#
# The pipeline's own status is the one required check. It is red unless planning and the gate passed.
#
# GitLab keeps the rest in the project's settings:
# - Merge requests: pipelines must succeed, and skipped pipelines do not count as successful.
# - CI/CD: use separate caches for protected branches.
# - Pipeline schedules: add a nightly run of the default branch.
include:
  - local: .gitlab/downwind.yml

workflow:
  auto_cancel:
    on_new_commit: none
  rules:
    - if: $CI_MERGE_REQUEST_EVENT_TYPE == "merge_train"
    # A newer pipeline cancels the older one of the same merge request.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      auto_cancel:
        on_new_commit: interruptible
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

# The child pipeline fetches the plan from the job of this name.
downwind plan:
  extends: .downwind
  # Other jobs' artifacts would count as changes.
  needs: []
  variables:
    GIT_DEPTH: "0"
  script:
    # The runner may fetch only the commit. If this job cannot fetch, an older base only makes more run.
    - target=${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_DEFAULT_BRANCH}
    - git fetch --no-tags origin "+refs/heads/$target:refs/remotes/origin/$target" || true
    - set --
    - if [ "$CI_PIPELINE_SOURCE" = schedule ]; then set -- --all --no-cache; fi
    # A redirection would put a new file in the checkout before downwind has looked at it.
    - @{ ('pipeline=$(' ~ downwind ~ ' plan "$@" --format gitlab --plan "$PWD/downwind-plan.json")')|yaml_script(6) }@
    - printf '%s\n' "$pipeline" > downwind-pipeline.yml
    - @{ ('if [ "$CI_PIPELINE_SOURCE" = schedule ]; then ' ~ downwind ~ ' store prune || true; fi')|yaml_script(6) }@
  artifacts:
    paths: [downwind-plan.json, downwind-pipeline.yml]
    expire_in: 1 week

downwind test:
  needs: [downwind plan]
  interruptible: true
  variables:
    DOWNWIND_PARENT_PIPELINE: $CI_PIPELINE_ID
  trigger:
    include:
      - local: .gitlab/downwind.yml
      - artifact: downwind-pipeline.yml
        job: downwind plan
    # Without a strategy, this job would pass as soon as the child pipeline had started.
    strategy: mirror
