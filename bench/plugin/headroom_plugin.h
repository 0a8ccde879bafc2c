/* Headroom's plug-in interface. A shared library that defines headroom_get_plugin is a backend:
 *
 *     headroom run --backend ./libmine.so
 *
 * A later version only adds fields at the ends of these structs, and Headroom gives a plug-in no problem that
 * its version cannot describe. */

#ifndef HEADROOM_PLUGIN_H
#define HEADROOM_PLUGIN_H

/* NOLINTBEGIN: this is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HEADROOM_PLUGIN_VERSION 2

enum { HEADROOM_DECODE, HEADROOM_FMHA };
enum { HEADROOM_BF16, HEADROOM_FP16 };
enum { HEADROOM_PAGED, HEADROOM_PACKED, HEADROOM_CONTIGUOUS };

/* Since version 2: what a problem may need beyond plain attention over equal lengths. */
enum {
  HEADROOM_WINDOW = 1 << 0,
  HEADROOM_RAGGED = 1 << 1,
  HEADROOM_GROWING = 1 << 2,       /* lengths_vary */
  HEADROOM_CACHED_TOKENS = 1 << 3, /* A causal mask over several new tokens that follow cached ones. */
  HEADROOM_BEAMS = 1 << 4,
  HEADROOM_CROSS_BEAMS = 1 << 5,
  HEADROOM_SCALE = 1 << 10,
  HEADROOM_VALUE_SIZE = 1 << 11,
  HEADROOM_LATENT = 1 << 12,
  HEADROOM_SOFTCAP = 1 << 14,
  HEADROOM_SINKS = 1 << 15,
  HEADROOM_CHUNKED = 1 << 16,
  HEADROOM_LSE = 1 << 17,
  HEADROOM_EMPTY = 1 << 19, /* Requests of length 0. A query that sees no key has an output of zeros. */
  HEADROOM_PLAIN = 1 << 30  /* No feature at all. */
};

/* softmax(scale Q K^T) V, in sizes alone. A sequence's queries are its last tokens. */
typedef struct headroom_problem {
  int32_t op;
  int32_t dtype;
  int32_t layout;
  int32_t causal;
  int32_t cross; /* Cross-attention: a request's beams share one cache. */
  int32_t q_heads;
  int32_t kv_heads;
  int32_t head_size;
  int32_t batch;
  int32_t beams;
  int32_t q_len;  /* Queries of each beam. In FMHA, at most this many. */
  int32_t window; /* How many keys a query sees, its own included. 0 is all. */
  int32_t page_tokens;
  int32_t context;        /* The longest of the lengths. */
  const int32_t* lengths; /* On the host: each request's keys, the new tokens' included. */
  int32_t lengths_vary; /* As in tpot: these are upper bounds, and those on the device change between runs. */
  /* Since version 2. */
  int32_t value_size; /* Of the values and the output. head_size is that of the queries and the keys. */
  uint64_t features;  /* Those that it needs. */
  float scale;        /* 1 / sqrt(head_size), unless it needs HEADROOM_SCALE. */
  float softcap;      /* A score s becomes softcap * tanh(s / softcap), before the mask. 0 is none. */
  int32_t chunked;    /* A query sees only the keys of its own chunk of this many tokens. 0 is one chunk. */
} headroom_problem;

/* One call's memory. Every pointer is to the device.
 *
 * A row is one head of one token, head_size or value_size elements, and strides count rows. Token t of a KV
 * head is at row
 *
 *     page * page_stride + head * head_stride + t % page_tokens * token_stride
 *
 * where page is page_table[sequence * pages_per_sequence + t / page_tokens] if paged, first_token[sequence]
 * if packed, and the sequence itself if contiguous. Slots that hold no token hold NaN. In
 * tpot, a page that no query can see any longer is reused for later tokens.
 *
 * With beams in self-attention, sequence = request * beams + beam. The prompt is in beam 0, and a beam's i-th
 * own token in the beam that beam_sources[sequence * beam_sources_stride + i] names. */
typedef struct headroom_call {
  const void* q; /* [queries][q_token_stride][head_size]. Decode's queries are [batch][beams][q_len]. */
  void* out;     /* [queries][q_heads][value_size] */
  const void* k;
  const void* v;
  int64_t q_token_stride;
  int64_t page_stride;
  int64_t head_stride;
  int64_t token_stride;
  int32_t page_tokens;
  int32_t pages_per_sequence;
  int32_t beam_sources_stride;
  const int32_t* lengths;     /* [batch] */
  const int32_t* first_query; /* [batch + 1], in FMHA. A request may have no queries. */
  const int32_t* page_table;
  const int32_t* first_token;
  const int32_t* prompt_lengths; /* [batch], with beams in self-attention. */
  const int32_t* beam_sources;
  void* workspace; /* 256-byte aligned, with guard bytes on both sides. */
  void* stream;    /* A cudaStream_t. */
  /* Since version 2, and NULL unless the problem needs the feature. */
  const float* sinks; /* [q_heads]: logits that join the softmax's denominator, and have no value. */
  float* lse;         /* [queries][q_heads]: the natural logarithm of that denominator, to be written. */
} headroom_call;

/* What `plan` answers. It starts zeroed. */
typedef struct headroom_plan {
  int64_t workspace_bytes;
  void* state; /* The plug-in's own, for the other functions. */
} headroom_plan;

/* A function returns NULL, or a message that stays valid until the next call. None may throw. `problem` stays
 * valid until `release`. */
typedef struct headroom_plugin {
  int32_t version; /* HEADROOM_PLUGIN_VERSION */

  /* A message says why the problem is not supported, and the case is skipped. */
  const char* (*plan)(const headroom_problem* problem, headroom_plan* plan);
  /* Enqueues the call on its stream. It is captured into a CUDA graph, so it must not synchronise. The
   * tensors differ from call to call. A message fails the case. */
  const char* (*run)(const headroom_problem* problem, void* state, const headroom_call* call);
  /* May be NULL. Once before the first run, untimed. What it leaves in the workspace stays there. */
  const char* (*prepare)(const headroom_problem* problem, void* state, const headroom_call* call);
  /* May be NULL. Once for each plan that succeeded. */
  void (*release)(void* state);

  /* Since version 2: the features that it supports. A problem that needs another is skipped, and never
   * reaches `plan`. 0 means all that version 1 could describe, HEADROOM_WINDOW to HEADROOM_CROSS_BEAMS. */
  uint64_t features;
} headroom_plugin;

__attribute__((visibility("default"))) const headroom_plugin* headroom_get_plugin(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
