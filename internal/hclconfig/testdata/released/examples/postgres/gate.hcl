# A check against a real PostgreSQL. Each room starts its own on its own
# loopback, and the server ends with the room.

host "local" "database" {
  # Installed in a private view, which needs root, unless the machine has it.
  packages = ["postgresql"]
}

gate "schema" {
  limits {
    wall_clock = "5m"
  }

  setup "postgres" {
    run = <<-EOT
      bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort --version-sort | tail -n 1)
      "$bin/initdb" --no-sync --auth=trust --username=app ~/pgdata
      "$bin/pg_ctl" start --pgdata ~/pgdata --log ~/postgres.log --options "-k /tmp -c fsync=off"
      echo "DATABASE_URL=postgresql://app@localhost/postgres" >> "$GATE_ENV"
    EOT
  }
  setup "migrate" {
    run = "psql \"$DATABASE_URL\" --set ON_ERROR_STOP=1 --file schema.sql"
  }

  check "no-double-booking" {
    run = "psql \"$DATABASE_URL\" --set ON_ERROR_STOP=1 --file test.sql"
  }
}
