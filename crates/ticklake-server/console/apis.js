// The arguments that each API's form shows. The server alone checks them, and the JSON may hold others.
//
// A field is [name, kind, hint]. Its kind is a list of choices, or says how its text is read and what is suggested.

const FLAG = [true, false];
const FILTER = '[">", "price", 100]';

const selection = [
  ["table", "table"],
  ["idList", "ids", "all"],
  ["startTS", "time", "2024-01-02T09:30"],
  ["endTS", "time", "2024-01-02T16:00"],
];
const filter = ["filter", "long", FILTER];
const columns = ["columns", "columns", "all"];
const groupBy = ["groupBy", "columns"];
const agg = ["agg", "long", '{"vwap": "volume wavg price"}'];
const fill = ["fill", ["zero", "forward", "linear", "null"]];
const limit = ["limit", "number"];
const bucketInterval = ["bucketInterval", "number", "0"];
const common = [["inputTZ", "zone", "UTC"], ["outputTZ", "zone", "UTC"], ["opts", "text", '{"timeout": 60000}']];
const kx = [
  ...common,
  ["outputTZCols", "columns", "all"],
  ["temporality", ["snapshot", "slice", "continuous"]],
  ["slice", "names", "09:30, 16:00"],
  ["sortCols", "columns", "price, desc"],
  ["filterRule", "text"],
  ["labels", "text", '{"exchange": "IEX"}'],
  ["timeCol", "column"],
  ["idCol", "column"],
  ["idMapping", "text"],
];

const stats = {
  main: [
    ...selection,
    ["granularity", "number", "1"],
    ["granularityUnit", ["second", "minute", "hour", "day", "week", "month"]],
    filter,
    ["analytics", "analytics", "firstPrice, lastPrice, VWAP"],
  ],
  more: [agg, groupBy, fill, ["movingWindowSize", "number"], ["applyHolidayCalendar", "flagOrText"], limit, ...kx],
};

const torq = {
  main: [
    ["tablename", "table"],
    ["instruments", "ids", "all"],
    ["starttime", "time", "2024.01.02D09:30"],
    ["endtime", "time", "2024.01.02D16:00"],
    ["grouping", "columns"],
    ["timebar", "text", '[5, "minute", "time"]'],
    ["aggregations", "long", '{"max": ["ask", "bid"]}'],
    ["freeformwhere", "long", "price>100"],
    ["freeformcolumn", "long", "time, mid:0.5*bid+ask"],
  ],
  more: [
    ["filters", "long", '{"price": [">", 100]}'],
    ["freeformby", "long", "sym, hour:time.hh"],
    columns,
    ["ordering", "text", '["desc", "price"]'],
    ["renamecolumn", "text", '{"old": "new"}'],
    ["sublist", "number"],
    ["timecolumn", "column"],
    ["instrumentcolumn", "column"],
    ["procs", "names", "all"],
    ["timeout", "text", "00:01:00"],
    ["optimisation", FLAG],
    ["getquery", FLAG],
  ],
};

function without({ main, more }, names) {
  const isKept = ([name]) => !names.includes(name);
  return { main: main.filter(isKept), more: more.filter(isKept) };
}

export const APIS = new Map(Object.entries({
  getStats: stats,
  getBars: without(stats, ["agg", "filter", "filterRule", "idMapping"]),
  getTicks: { main: [...selection, columns, limit, filter], more: [fill, ["applyCanCor", FLAG], ...kx] },
  getdata: torq,
  buildquery: torq,
  aggregate: {
    main: [
      ...selection,
      bucketInterval,
      ["bucketUnits", ["seconds", "ticks", "days", "months", "flexible"]],
      agg,
      ["running", FLAG],
      groupBy,
      filter,
    ],
    more: [
      ["bucketTime", ["end", "start"]],
      ["allFields", [...FLAG, "first", "last", "high", "low", "when_ticks_exit_window"]],
      ["allFieldsColumn", "column"],
      ["bucketEndCondition", "text", "price<prev price"],
      ["boundaryTickBucket", ["new", "previous"]],
      ["groupsToDisplay", ["all", "event_in_last_bucket"]],
      ["endConditionPerGroup", FLAG],
      ...common,
    ],
  },
  joinByTime: {
    main: [
      ...selection,
      ["join", "long", '[{"table": "quote", "columns": ["bid", "ask"]}]'],
      ["policy", ["arrival_order", "each_for_leader_with_latest", "each_for_leader_with_first", "latest_ticks"]],
      ["how", ["outer", "inner"]],
      columns,
      groupBy,
      filter,
    ],
    more: [["leading", "number", "0"], ["matchIfIdenticalTimes", FLAG], ...common],
  },
  joinWithAggregatedWindow: {
    main: [
      ...selection,
      bucketInterval,
      ["bucketUnits", ["seconds", "ticks", "days", "months"]],
      agg,
      ["aggTable", "table"],
      ["passSrcDelayMsec", "number", "0"],
      columns,
      groupBy,
    ],
    more: [filter, ["aggFilter", "long", FILTER], ["boundaryAggrTick", ["next", "previous"]], ...common],
  },
}));

export const tableOf = (request) => request.get("table") ?? request.get("tablename");
