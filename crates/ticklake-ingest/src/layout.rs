//! Matches each input's columns to the table's, by name.

use ticklake_core::{Error, Result, Table, Type};

use crate::IngestOptions;
use crate::names::{find, list, no_column, select};
use crate::source::Source;

/// The two columns that every table of ticks has.
pub(crate) struct Key {
    name: &'static str,
    ty: Type,
    /// The names that it is looked for under, best first.
    usual_names: &'static [&'static str],
    advice: &'static str,
}

pub(crate) const TIME: Key = Key {
    name: "time",
    ty: Type::Timestamp,
    usual_names: &["time", "timestamp", "datetime", "ts", "ts_recv", "ts_event"],
    advice: "name it with --time, or give --reference for a table with no time",
};
const ID: Key = Key {
    name: "id",
    ty: Type::Symbol,
    usual_names: &["sym", "symbol", "ticker"],
    advice: "name it with --id, or give the one instrument with --id-value",
};

/// A column of the table.
#[derive(Debug, Clone, Default)]
pub(crate) struct Slot {
    pub(crate) name: String,
    /// The type that the table, or being its time or id, fixes.
    pub(crate) fixed: Option<Type>,
    /// The type that the options ask for.
    pub(crate) asked: Option<Type>,
}

/// The table's columns, and which column of each input feeds each.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub(crate) slots: Vec<Slot>,
    /// The slots of the time and the id.
    pub(crate) keys: Option<[usize; 2]>,
    /// For each input, each slot's column. Slots that later inputs added are left off.
    feeds: Vec<Vec<Option<usize>>>,
}

impl Layout {
    pub(crate) fn new(stored: Option<&Table>, sources: &[Source], options: &IngestOptions) -> Result<Self> {
        let has_keys = stored.map_or(!options.reference, |table| table.time.is_some());
        check_options(options, has_keys)?;
        let mut layout = Self::default();
        if let Some(Table { schema, time, id, .. }) = stored {
            let slots =
                schema.iter().map(|field| Slot { name: field.name.clone(), fixed: Some(field.ty), asked: None });
            layout.slots = slots.collect();
            if let Some((time, id)) = time.as_ref().zip(id.as_ref()) {
                layout.keys = Some([schema.index(time)?, schema.index(id)?]);
            }
        }
        for source in sources {
            layout.add(source, has_keys).map_err(|error| error.about(&source.name))?;
        }
        let reference_id = options.id.iter().filter(|_| !has_keys).map(|id| ("--id", id, &Type::Symbol));
        for (option, name, ty) in options.types.iter().map(|(name, ty)| ("--type", name, ty)).chain(reference_id) {
            layout.ask(name, *ty).map_err(|error| error.about(option))?;
        }
        for (option, names) in
            [("--scale", Vec::from_iter(options.scales.keys())), ("--null", Vec::from_iter(options.nulls.keys()))]
        {
            if let Some(name) = names.into_iter().find(|name| select(layout.names(), name).is_empty()) {
                return Err(no_column(name, layout.names()).about(option));
            }
        }
        let dropped = sources.iter().flat_map(|source| &source.dropped).map(String::as_str);
        if let Some(name) = options.drop.iter().find(|name| select(dropped.clone(), name).is_empty()) {
            return Err(no_column(name, sources.iter().take(1).flat_map(Source::names)).about("--drop"));
        }
        Ok(layout)
    }

    /// The column of an input that feeds a slot.
    pub(crate) fn feed(&self, input: usize, slot: usize) -> Option<usize> {
        self.feeds[input].get(slot).copied().flatten()
    }

    /// The names of the slots that an input leaves null.
    pub(crate) fn unfed(&self, input: usize) -> Vec<&str> {
        let unfed = (0..self.slots.len()).filter(|slot| self.feed(input, *slot).is_none() && !self.is_id(*slot));
        unfed.map(|slot| self.slots[slot].name.as_str()).collect()
    }

    pub(crate) fn is_id(&self, slot: usize) -> bool {
        self.keys.is_some_and(|[_, id]| id == slot)
    }

    fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.slots.iter().map(|slot| slot.name.as_str())
    }

    fn add(&mut self, source: &Source, has_keys: bool) -> Result<()> {
        let key_columns = has_keys.then(|| self.key_columns(source)).transpose()?;
        if let Some((time, id)) = key_columns.filter(|_| self.keys.is_none()) {
            self.start(source, time, id);
        }
        let scaled = key_columns.iter().flat_map(|(time, id)| [Some(*time), *id]).flatten();
        if let Some(key) = scaled.map(|column| &source.contents.columns[column]).find(|key| key.scale.is_some()) {
            let advice = "for the unit of times, give --time-format";
            return Err(Error::invalid(format!("--scale: \"{}\" is the time or the id; {advice}", key.name)));
        }
        let mut feeds = vec![None; self.slots.len()];
        if let Some(([time_slot, id_slot], (time, id))) = self.keys.zip(key_columns) {
            (feeds[time_slot], feeds[id_slot]) = (Some(time), id);
        }
        let known = self.slots.len();
        for (column, name) in source.names().enumerate() {
            if key_columns.is_some_and(|(time, id)| time == column || id == Some(column)) {
                continue;
            }
            // `Price` is the table's `price`, unless the input has a `price` as well.
            let is_meant =
                |slot: &usize| self.slots[*slot].name == name || !source.names().any(|n| n == self.slots[*slot].name);
            match find(self.names().take(known), name).filter(is_meant) {
                Some(slot) if feeds[slot].is_some() || self.is_id(slot) => return Err(self.fed_twice(slot, name)),
                Some(slot) => feeds[slot] = Some(column),
                None => {
                    self.slots.push(Slot { name: name.to_owned(), ..Slot::default() });
                    feeds.push(Some(column));
                }
            }
        }
        self.feeds.push(feeds);
        // Columns come and go over the years, but both at once is a slip or another kind of file.
        let missing = self.unfed(self.feeds.len() - 1);
        match self.slots.get(known).filter(|_| !missing.is_empty()) {
            Some(Slot { name, .. }) => {
                let why = format!(
                    "it has a column \"{name}\" that the table lacks, and lacks {}",
                    list(missing.iter().copied())
                );
                Err(Error::invalid(why).suggest(name, missing))
            }
            None => Ok(()),
        }
    }

    /// Takes a new table's columns from its first input.
    fn start(&mut self, source: &Source, time: usize, id: Option<usize>) {
        self.slots = source.names().map(|name| Slot { name: name.to_owned(), ..Slot::default() }).collect();
        let id = id.unwrap_or_else(|| {
            self.slots.insert(time + 1, Slot { name: "sym".to_owned(), ..Slot::default() });
            time + 1
        });
        (self.slots[time].fixed, self.slots[id].fixed) = (Some(TIME.ty), Some(ID.ty));
        self.keys = Some([time, id]);
    }

    /// An input's time column, and its id column unless the options give the id.
    fn key_columns(&self, source: &Source) -> Result<(usize, Option<usize>)> {
        let options = &source.options;
        let [time_name, id_name] = [0, 1].map(|key| self.keys.map(|keys| self.slots[keys[key]].name.as_str()));
        let time = TIME.find(source, options.time.as_deref(), time_name)?;
        if options.id_value.is_some() {
            let name = id_name.unwrap_or("sym");
            return match source.names().any(|column| column == name) {
                true => Err(Error::invalid(format!("it has an id column, \"{name}\", so leave out --id-value"))),
                false => Ok((time, None)),
            };
        }
        match ID.find(source, options.id.as_deref(), id_name)? {
            id if id == time => Err(Error::invalid("one column cannot be both the time and the id")),
            id => Ok((time, Some(id))),
        }
    }

    fn fed_twice(&self, slot: usize, name: &str) -> Error {
        let slot_name = &self.slots[slot].name;
        Error::invalid(match self.keys.and_then(|keys| keys.iter().position(|key| *key == slot)) {
            Some(key) => {
                let key = [TIME, ID][key].name;
                format!("the table's {key} column is \"{slot_name}\", and neither --{key} nor --replace changes that")
            }
            None => format!("\"{name}\" is the second column to match the table's \"{slot_name}\""),
        })
    }

    fn ask(&mut self, name: &str, ty: Type) -> Result<()> {
        ty.name().parse::<Type>()?;
        let named = select(self.names(), name);
        if named.is_empty() {
            return Err(no_column(name, self.names()));
        }
        for slot in named {
            let Slot { name, fixed, asked } = &mut self.slots[slot];
            let widens = |fixed: Type| fixed.is_number() && fixed.widen(ty) == Some(ty);
            if let Some(fixed) = fixed.filter(|fixed| *fixed != ty && !widens(*fixed)) {
                let why =
                    format!("the table holds \"{name}\" as {fixed}, and neither --type nor --replace makes it {ty}");
                return Err(Error::invalid(why));
            }
            *asked = Some(ty);
        }
        Ok(())
    }
}

impl Key {
    pub(crate) fn find(&self, source: &Source, given: Option<&str>, of_table: Option<&str>) -> Result<usize> {
        if let Some(name) = given {
            let refuse = || no_column(name, source.names()).about(format!("--{}", self.name));
            return find(source.names(), name).ok_or_else(refuse);
        }
        let mut candidates = of_table.iter().chain(self.usual_names);
        candidates.find_map(|name| find(source.names(), name)).ok_or_else(|| {
            Error::invalid(format!("no {} column was found among {}; {}", self.name, list(source.names()), self.advice))
        })
    }
}

fn check_options(options: &IngestOptions, has_keys: bool) -> Result<()> {
    let why = match options {
        IngestOptions { reference: true, .. } if has_keys => "--reference: the table exists, and holds ticks",
        IngestOptions { time: Some(_), .. } if !has_keys => "--time: a reference table has no time column",
        IngestOptions { date: Some(_), .. } if !has_keys => "--date: a reference table has no time column",
        IngestOptions { id_value: Some(_), .. } if !has_keys => "--id-value: a reference table has no id column",
        IngestOptions { id: Some(_), id_value: Some(_), .. } => "give --id or --id-value, not both",
        IngestOptions { id_value: Some(id), .. } if id.is_empty() => "--id-value: it is empty",
        _ => return Ok(()),
    };
    Err(Error::invalid(why))
}
