# Tests sum.sh. Given the name of a file, it also writes a JUnit report there.
. ./sum.sh

cases=
status=0

# expect NAME A B WANTED is one test: "sum A B" must print WANTED.
expect() {
  got=$(sum "$2" "$3")
  echo "sum $2 $3 = $got"
  failure=
  if [ "$got" != "$4" ]; then
    failure="<failure message=\"sum $2 $3 should print $4\"/>"
    status=1
  fi
  cases="$cases<testcase classname=\"sum\" name=\"$1\">$failure</testcase>"
}

expect adds_zero 2 0 2
expect adds_two_numbers 2 3 5

echo "<testsuite name=\"sum\">$cases</testsuite>" >"${1:-/dev/null}"
exit "$status"
