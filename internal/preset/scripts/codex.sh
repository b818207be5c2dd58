# Codex takes its endpoint only from a provider in its configuration.
exec "$agent" exec --dangerously-bypass-approvals-and-sandbox --skip-git-repo-check \
  ${MODEL_NAME:+--model "$MODEL_NAME"} \
  -c model_provider=gatekeeper \
  -c "model_providers.gatekeeper={name=\"gatekeeper\",base_url=\"$MODEL_BASE_URL\",env_key=\"MODEL_API_KEY\",wire_api=\"responses\"}" \
  -c allow_login_shell=false -c web_search=disabled -c check_for_update_on_startup=false \
  -c analytics.enabled=false -c feedback.enabled=false -c features.plugins=false \
  -c 'project_doc_fallback_filenames=["CLAUDE.md"]' \
  "$@" - <"$TASK_PATH"
