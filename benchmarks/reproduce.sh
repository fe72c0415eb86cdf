#!/usr/bin/env bash
# Recompute the committed results. It needs madison, junkyard and pad-s from `armorbench data fetch`.
set -euo pipefail
cd "$(dirname "$0")/results"

run() { armorbench run --out "$@"; }

run yolov3-r18-all-frames --site madison --defense none --attack clean --test-frames 465
run yolo11n-all-frames --site madison --defense none --attack clean --test-frames 465 --detector yolo11n
run best-cases --suite best-cases
run stress --suite stress
run table-1 --suite table-1
run table-4 --suite table-4
armorbench manifold --out manifold --site madison --budget standard

# The thread count decides rounding. The results above were made with two threads, and those below with one.
export OMP_NUM_THREADS=1

run leaderboard --suite leaderboard --defense none,fine-tune,fine-tune-high-lr,armor,patch-at,hardened,lgs,shield,fnc,pad
for suite in convergence hardened hardened-shifts hardened-ablation; do
    run $suite --suite $suite
done
run demo --defense hardened --attack on-da

run table-2 --suite table-2 --budget quick
run table-3 --suite table-3 --budget quick
run crops --suite ../crops.toml

small=(--budget quick --patch-area 0.12)
for suite in table-1 table-2 table-3 table-4; do
    run $suite-small --suite $suite "${small[@]}"
done
run stress-small --suite stress "${small[@]}" --defense armor --no-baseline
armorbench manifold --out manifold-small --site madison "${small[@]}" --test-frames 128
run patch-area --suite patch-area --budget quick
