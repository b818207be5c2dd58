. ./sum.sh
got=$(sum 2 3)
echo "sum 2 3 = $got"
[ "$got" = 5 ]
