#!/bin/sh
# Every command, option and exit code of release 0.1.0. Run it in a copy of tests/stored/0.1.0/.
set -eux

exits() {
    wanted=$1 status=0
    shift
    "$@" || status=$?
    [ $status = "$wanted" ]
}

wrote() {
    for file; do [ -s "$file" ] && rm "$file" || return; done
}

drawings='--graph out.dot --timeline time.svg --arena arena.svg --buffers out.csv --focus peak --depth 1'
roomy='--host-budget 8G --device-budget 80GB --fold-host-budget 1.5GiB --fold-device-budget=1073741824'
tight='--device-budget 2600 --runtime onnxruntime --compiler none --fold-host-budget 1GiB'
folding='--device cpu --max-growth unlimited --fold-quantized --keep Re?u --keep up --exact
         --no-rewrite --reorder --threads 2 --tile-size 1MiB --freeze-shapes'
running='--runtime torch --conv-algo im2col --attention math --iterations 3 --retain-outputs all
         --hints ../1/hints.json --target ../1/target.json --resident 1GiB
         --compiler torch-tensorrt-trim,host=1.5,device=2,host-base=2GB,device-base=1MiB,linear=kept'

for command in 'plan' 'fold -o out.onnx --no-sync' 'split --output pieces --no-sync'; do
    foldplan $command model.onnx --dim batch=2 $roomy $folding $running $drawings --json out.json --quiet
    wrote out.dot time.svg arena.svg out.csv out.json
    foldplan $command --shape x=2x16 --no-fold --device auto --max-growth 0 -q -- model.onnx
done
wrote out.onnx pieces/manifest.json

for choice in runtime=arena runtime=onnxruntime conv-algo=cudnn attention=fused retain-outputs=last \
    compiler=torch-tensorrt compiler=inductor,linear=decomposed compiler=none shape=0=2x16; do
    foldplan plan model.onnx -q --$choice
done
foldplan plan model.onnx $roomy --fit batch --json - | grep -q '"fit": *{'
foldplan split model.onnx -o pieces $tight --fit x:0

for kind in svg png pdf dot html txt csv json; do
    foldplan render plan.json -o out.$kind
    wrote out.$kind
done
foldplan render plan.json -o out.txt --quiet $drawings
foldplan plan model.onnx --dim batch=65536 --json large.json --buffers buffers.csv
foldplan diff plan.json large.json
foldplan diff plan.json large.json --fail-above 1GiB --quiet
foldplan pack buffers.csv -o placed.csv --capacity 1GiB --quiet
grep -q '^id,lower,upper,size,.*offset' placed.csv
foldplan --help
foldplan --version

exits 1 foldplan plan absent.onnx
exits 1 foldplan probe -o card.json --device cuda:999 --quiet
exits 2 foldplan plan model.onnx --no-such-option
exits 2 foldplan fold model.onnx
exits 3 foldplan fold model.onnx -o never.onnx --host-budget 1KiB
exits 3 foldplan plan model.onnx --dim batch=65536 $tight --json over.json
exits 3 foldplan split model.onnx -o never --dim batch=65536 $tight
exits 3 foldplan diff plan.json large.json --fail-above 5%
exits 3 foldplan pack buffers.csv -o placed.csv --capacity 1KiB
exits 4 foldplan plan model.onnx $roomy --json open.json
wrote over.json open.json
[ ! -e never.onnx ]
[ ! -e never/manifest.json ]
