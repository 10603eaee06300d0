#!/bin/sh
# What `make demo` runs: the paper's program, then the whole learning loop. It writes to out/demo/.
set -eu

programs=$(cd "$(dirname "$0")" && pwd)
rm -rf out/demo
mkdir -p out/demo
cp "$programs/pioneer/grasp.acl" "$programs/pioneer/grasp.qsl" out/demo
cd out/demo

title() { printf '\n== %s\n' "$1"; }
run() { printf '\n$ %s\n' "$*"; "$@"; }

title "The paper's grasp program, on a simulated Pioneer"
run cat grasp.acl
run acl run grasp.acl --robot sim:pioneer --record grasp.csv
run qsl check grasp.qsl grasp.csv

title "Let the robot find out for itself what its actions do"
run acl explore --robot sim:pioneer --episodes 200 --seed 1 -o experiences
run acl learn experiences -o operators.json --plot operators.png

title "Plan a program that lifts the object, run it, and check the run"
goal='(and (= gripper-beam 1) (= grip-position 1))'
printf '\n$ %s\n' "acl plan operators.json --goal '$goal' --name fetch -o fetch.acl"
acl plan operators.json --goal "$goal" --name fetch -o fetch.acl
run cat fetch.acl
run acl run fetch.acl --robot sim:pioneer --record fetch.csv
run qsl check grasp.qsl fetch.csv -f lifts -f never_bumps -f stops_to_lift

title "The fourth formula is a deadline, which the goal did not ask for and a plan may miss"
run qsl check grasp.qsl fetch.csv -f lifts_in_time || [ $? -eq 1 ]

printf '\nThe recordings, the model, its plot and the program are in out/demo/.\n'
