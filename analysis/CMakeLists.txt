# The result format, which is all that the benchmark binaries need.
headroom_library(headroom_analysis
  SOURCES
    text/colour.cpp text/escape.cpp text/names.cpp text/quantity.cpp text/short_names.cpp text/table.cpp
    text/text_file.cpp
    json/document.cpp json/json.cpp json/parse.cpp
    result/call_site.cpp result/edges.cpp result/explanation.cpp result/metrics.cpp result/output_file.cpp
    result/profile_row.cpp result/range_axes.cpp result/result.cpp result/write.cpp
  PUBLIC headroom_profiles
  PRIVATE RapidJSON::headers)

headroom_library(headroom_compare
  SOURCES
    read/google_benchmark.cpp read/mend.cpp read/native.cpp read/nvbench.cpp read/read.cpp read/scan.cpp
    compare/budget.cpp compare/by_axis.cpp compare/caveats.cpp compare/compare.cpp compare/drift.cpp
    compare/judge.cpp compare/judge_edges.cpp compare/ratios.cpp compare/side.cpp compare/statistics.cpp compare/steps.cpp
    compare/symptom.cpp compare/time_caveats.cpp compare/winners.cpp statistics/distributions.cpp
    present/axis_tables.cpp present/comparison_json.cpp present/comparison_markdown.cpp
    present/comparison_text.cpp present/digest.cpp present/replay_text.cpp present/rerun.cpp present/result_table.cpp
    history/change_points.cpp history/history.cpp history/order.cpp present/history_output.cpp
    merge/merge.cpp report/page.cpp report/report.cpp
  PUBLIC headroom_analysis
  PRIVATE Boost::math)

headroom_library(headroom_search
  SOURCES
    record/attention.cpp record/explain_tally.cpp record/growth_tracker.cpp record/idle_clock.cpp
    record/memory_use.cpp record/process_record.cpp record/range_tracker.cpp record/recording.cpp
    record/tensor_tracer.cpp record/trace.cpp
    search/cache_model.cpp search/cliff.cpp search/explain.cpp search/frontier.cpp search/growth.cpp
    search/predict.cpp search/quantities.cpp search/search.cpp search/search_range.cpp search/search_rows.cpp
    search/speed.cpp search/tensor_replay.cpp
    present/explanation_text.cpp present/recording_text.cpp
    present/searches_json.cpp present/searches_text.cpp
  PUBLIC headroom_analysis)
headroom_embed(headroom_search attention_files ${CMAKE_CURRENT_SOURCE_DIR}/record/attention_kernels.json)

# The report's page is compiled in. Its scripts become one, in this order.
set(page ${CMAKE_CURRENT_SOURCE_DIR}/report/page)
headroom_embed(headroom_compare page_files ${page}/page.html ${page}/style.css)
headroom_embed(headroom_compare page_scripts ${page}/elements.js ${page}/cases.js ${page}/chart.js
               ${page}/findings.js ${page}/backends.js ${page}/edges.js ${page}/memory.js
               ${page}/sweeps.js ${page}/skip.js ${page}/traces.js ${page}/table.js ${page}/main.js)
headroom_embed(headroom_compare history_scripts ${page}/elements.js ${page}/chart.js ${page}/history.js)

add_subdirectory(tests)
