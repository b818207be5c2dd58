# Runs tasks that are written in SWE-bench's fields, one JSON object on each line.
# The two in tasks.jsonl are about a tiny project of this folder:
#
#   ./make-repo.sh
#   gatekeeper apply                              # with each task's own patch
#   gatekeeper apply --var agent=my-agent         # with your agent

variable "tasks" {
  description = "The file of tasks."
  default     = "tasks.jsonl"
}

variable "repos" {
  description = "The folder or URL that each task's repo is under."
  default     = "repos"
}

variable "agent" {
  description = "The agent's command. Without one, each task's own patch is applied, which shows that the task can be passed."
  type        = string
  default     = null
}

locals {
  lines = [for line in split("\n", file(var.tasks)) : jsondecode(line) if trimspace(line) != ""]
  tasks = { for task in local.lines : task.instance_id => task }
}

host "local" "here" {
  packages = ["python3-pytest"]
}

gate "task" {
  for_each = local.tasks
  task     = each.value.problem_statement

  source {
    repo = "${var.repos}/${each.value.repo}"
    sha  = each.value.base_commit
  }
  limits {
    wall_clock = "15m"
  }

  agent {
    run = coalesce(var.agent, "git apply <<'END_OF_PATCH'\n${each.value.patch}\nEND_OF_PATCH")
  }
  tests "hidden" {
    framework    = "pytest"
    run          = "python3 -m pytest -q"
    red_before   = true
    hidden_patch = each.value.test_patch

    # Each of these two fields is a string that holds a JSON list.
    must_pass           = concat(jsondecode(each.value.FAIL_TO_PASS), jsondecode(each.value.PASS_TO_PASS))
    ignore_old_failures = true
  }

  policy {
    allowed_paths = ["**"]
    require_trace = false
  }
}
