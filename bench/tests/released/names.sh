# Prints the name of every case of every suite, and of cases that set each axis.
names() { headroom plan --gpu h100 --format json "$@" | grep -o '^{"name":"[^"]*' | cut -d'"' -f4; }
for suite in quick full reference cliffs fine skip tpot variants; do names --suite $suite; done
names --heads 8/2/64 --context 9000 --batch 3 --beams 2 --generated 7 --q-len 2 --lengths ragged --window 99 \
  --dtype fp16 --kv fp8,kvarn4v2 --page 32 --reduce counter --path portable --needle 5 --cache warm --backend cudnn
names --op fmha --attention self,cross --mask full --layout contiguous --skip 100 --inputs sparse
names --op tpot --scope block,model --prompt prefilled,filled --chunk 512 --launch eager
