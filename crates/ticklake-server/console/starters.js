// A first request for each API, made from a table's own columns, so that the console opens on the user's data.

export const isNumeric = ({ type }) => ["float", "long", "int"].includes(type);
export const isVolume = (name) => /volume|size|qty|quantity|amount/i.test(name);

const analytic = (operation, column) => operation + column[0].toUpperCase() + column.slice(1);

/** The last date that a table has ticks on, as a range. */
export function lastDate(table) {
  const startTS = table.dates.at(-1)?.date ?? new Date().toISOString().slice(0, 10);
  return { startTS, endTS: new Date(Date.parse(startTS) + 86_400_000).toISOString().slice(0, 10) };
}

function roles(table) {
  const numbers = table.columns.filter(isNumeric);
  const price = numbers.find(({ name }) => /^(price|px|close|last|mid|bid)/i.test(name))
    ?? numbers.find(({ type }) => type === "float") ?? numbers[0];
  return { price: price?.name, volume: numbers.find((column) => column !== price && isVolume(column.name))?.name };
}

/** `id` is an id of `table`, if one is known, and `tables` are those that it might be joined with. */
export function starter(api, table, id, tables) {
  const { price, volume } = roles(table);
  const { startTS, endTS } = lastDate(table);
  const selection = { table: table.name, idList: id && [id], startTS, endTS };
  const mean = price ? { mean: volume ? ["wavg", volume, price] : ["avg", price] } : { ticks: "count i" };
  switch (api) {
    case "getStats":
    case "getBars": {
      const candle = price ? ["first", "max", "min", "last"].map((operation) => analytic(operation, price)) : [analytic("last", table.time)];
      const hasVwap = price === "price" && volume === "volume";
      const analytics = [...candle, ...(hasVwap ? ["VWAP"] : []), ...(volume ? [analytic("sum", volume)] : [])];
      return { ...selection, granularity: 5, granularityUnit: "minute", ...(price || api === "getBars" ? { analytics } : { agg: mean }) };
    }
    case "getTicks":
      return selection;
    case "aggregate":
      return { ...selection, running: true, bucketInterval: 900, allFields: true, agg: mean };
    case "joinWithAggregatedWindow":
      return { ...selection, bucketInterval: 300, agg: mean };
    case "joinByTime": {
      const other = tables.find((other) => other !== table && other.time && other.id) ?? table;
      const join = [{ table: other.name, prefix: `${other.name}_` }];
      return { ...selection, join, policy: "each_for_leader_with_latest" };
    }
    default:
      return {
        tablename: table.name,
        instruments: selection.idList,
        starttime: startTS,
        endtime: startTS,
        timebar: [10, "minute", table.time],
        aggregations: price ? { avg: price, max: price, min: price, sum: volume } : { count: table.time },
      };
  }
}
