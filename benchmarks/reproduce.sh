#!/usr/bin/env bash
# Recompute the committed results. It needs madison, junkyard and pad-s from `armorbench data fetch`.
set -euo pipefail
cd "$(dirname "$0")/results"

run() { armorbench run --out "$@"; }

# The thread count decides rounding.
export OMP_NUM_THREADS=1

run leaderboard --suite leaderboard --defense none,fine-tune,fine-tune-high-lr,armor,patch-at,hardened,lgs,shield,fnc,pad
run leaderboard-smoothing --suite leaderboard --defense smoothing --no-baseline
run leaderboard-pad-s --suite leaderboard --defense pad-s --no-baseline --attack random,on-t,on-da,adaptive
trained=(--defense none,fine-tune,armor,patch-at,hardened)
for off in "" -off; do
    run leaderboard-yolo11n$off --suite leaderboard$off "${trained[@]}" --detector yolo11n
    run leaderboard-junkyard$off --suite leaderboard$off "${trained[@]}" --site junkyard
done
for suite in leaderboard-off table-{1,2,3,4} stress best-cases patch-area labels convergence hardened{,-shifts,-ablation}; do
    run $suite --suite $suite
done
armorbench manifold --out manifold --site madison --budget standard
for detector in yolov3-r18 yolo11n; do
    run $detector-all-frames --site madison --defense none --attack clean --test-frames 465 --detector $detector
done
run demo --defense all --attack on-da

# These were made by version 0.1.0. Later code draws other random numbers, and gives them as another seed would.
run crops --suite ../crops.toml
small=(--budget quick --patch-area 0.12)
for suite in table-{1,2,3,4}; do
    run $suite-small --suite $suite "${small[@]}"
done
run stress-small --suite stress "${small[@]}" --defense armor --no-baseline
armorbench manifold --out manifold-small --site madison "${small[@]}" --test-frames 128
