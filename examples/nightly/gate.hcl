# One gate for each file in tickets/. Copy this folder's contents to the root of a
# repository, and commit them. workflow.yml runs the gates every night.
#
#   export ANTHROPIC_API_KEY=...
#   gatekeeper apply --gate ticket.slug

host "local" "here" {
  tools = ["node", "npm"] # needed when they come from nvm or the like
}

module "ticket" {
  source   = "./ticket"
  for_each = { for name in fileset("tickets", "*.md") : trimsuffix(name, ".md") => name }

  text = file("tickets/${each.value}")
}
