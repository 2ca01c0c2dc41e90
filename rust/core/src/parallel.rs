//! Threads, progress and interruption. The only user of rayon.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::budget;
use crate::lanes::Level;
use crate::{Error, Result};

const REPORT_EVERY: Duration = Duration::from_millis(50);
/// A call that ends sooner than this is not worth starting threads for.
const ALONE_FOR: Duration = Duration::from_micros(300);

/// Told, on the calling thread, how many predictions are newly done. An error stops the call.
pub type Monitor<'a> = dyn Fn(u64) -> Result<()> + 'a;

/// The threads of one call. They end with it, so a later `fork` inherits no dead pool.
pub struct Workers<'a> {
    threads: usize,
    /// How many of the threads the current tasks may use.
    allowed: Cell<usize>,
    level: Level,
    monitor: &'a Monitor<'a>,
    pool: OnceCell<Option<ThreadPool>>,
    /// Before this, the calling thread works alone.
    alone_until: Cell<Instant>,
    reported: Cell<Instant>,
    shared: Shared,
}

#[derive(Default)]
struct Shared {
    done: AtomicU64,
    cancelled: AtomicBool,
}

/// How a task reports finished work, and learns that its call is to stop.
pub(crate) struct Progress<'a> {
    shared: &'a Shared,
    caller: Option<&'a Workers<'a>>,
}

impl Progress<'_> {
    /// Counts finished predictions, and fails if the call is to stop.
    pub(crate) fn advance(&self, done: usize) -> Result<()> {
        self.shared.done.fetch_add(done as u64, Relaxed);
        if self.shared.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        match self.caller {
            Some(workers) if workers.reported.get().elapsed() >= REPORT_EVERY => workers.report(),
            _ => Ok(()),
        }
    }
}

impl<'a> Workers<'a> {
    /// At most `threads` threads, the calling one included, with the instructions of `level`.
    pub fn new(threads: usize, level: Level, monitor: &'a Monitor<'a>) -> Self {
        let now = Instant::now();
        Self {
            threads: threads.max(1),
            allowed: Cell::new(threads.max(1)),
            level,
            monitor,
            pool: OnceCell::new(),
            alone_until: Cell::new(now + ALONE_FOR),
            reported: Cell::new(now),
            shared: Shared::default(),
        }
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    pub(crate) fn level(&self) -> Level {
        self.level
    }

    /// The calling thread's link to its call.
    pub(crate) fn progress(&self) -> Progress<'_> {
        Progress { shared: &self.shared, caller: Some(self) }
    }

    pub(crate) fn report(&self) -> Result<()> {
        self.reported.set(Instant::now());
        (self.monitor)(self.shared.done.swap(0, Relaxed))
    }

    /// Lets helpers start at once, for work that is known to be long.
    pub(crate) fn hurry(&self) {
        self.alone_until.set(Instant::now());
    }

    /// Runs `tasks` on only as many threads as can each have `bytes` of scratch space, or on two.
    pub(crate) fn needing<T>(&self, bytes: usize, tasks: impl FnOnce() -> T) -> T {
        let before =
            self.allowed.replace((budget::SCRATCH / bytes.max(1)).max(2).min(self.threads));
        let result = tasks();
        self.allowed.set(before);
        result
    }

    /// Runs the tasks `0..count` and returns their results in that order.
    pub(crate) fn map<R: Send>(
        &self,
        count: usize,
        work: impl Fn(usize, &Progress) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map_with(count, || (), |(), task, progress| work(task, progress))
    }

    /// Like [`Self::map`], with scratch space that each thread keeps between its tasks.
    pub(crate) fn map_with<S, R: Send>(
        &self,
        count: usize,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, usize, &Progress) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (mut own, progress) = (scratch(), self.progress());
        let mut results = Vec::with_capacity(count);
        let pool = loop {
            if results.len() == count {
                return Ok(results);
            }
            if let Some(pool) = self.pool_for(count - results.len()) {
                break pool;
            }
            results.push(work(&mut own, results.len(), &progress)?);
            progress.advance(0)?;
        };

        let (shared, next) = (&self.shared, AtomicUsize::new(results.len()));
        let drain = |scratch: &mut S, progress: &Progress| {
            let tasks = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            let done = tasks.take_while(|&task| task < count).map(|task| {
                progress.advance(0)?;
                Ok((task, work(scratch, task, progress)?))
            });
            done.collect::<Result<Vec<_>>>().inspect_err(|_| shared.cancelled.store(true, Relaxed))
        };
        let mut parts = Vec::new();
        pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for _ in 1..self.allowed.get().min(count - results.len()) {
                let (sender, drain, scratch) = (sender.clone(), &drain, &scratch);
                scope.spawn(move |_| {
                    let part = drain(&mut scratch(), &Progress { shared, caller: None });
                    sender.send(part).expect("the caller waits for every helper");
                });
            }
            drop(sender);
            parts.push(drain(&mut own, &progress));
            loop {
                match receiver.recv_timeout(REPORT_EVERY) {
                    Ok(part) => parts.push(part),
                    Err(RecvTimeoutError::Disconnected) => break,
                    Err(RecvTimeoutError::Timeout) => {
                        if let Err(error) = progress.advance(0) {
                            shared.cancelled.store(true, Relaxed);
                            parts.push(Err(error));
                        }
                    }
                }
            }
        });
        parts.retain(|part| !matches!(part, Err(Error::Cancelled)));
        let mut numbered: Vec<_> =
            parts.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        numbered.sort_unstable_by_key(|&(task, _)| task);
        results.extend(numbered.into_iter().map(|(_, result)| result));
        Ok(results)
    }

    /// Helpers for the remaining tasks, if they are worth having and the system grants them.
    fn pool_for(&self, remaining: usize) -> Option<&ThreadPool> {
        if self.threads == 1 || remaining == 1 || Instant::now() < self.alone_until.get() {
            return None;
        }
        let build = || ThreadPoolBuilder::new().num_threads(self.threads - 1).build().ok();
        self.pool.get_or_init(build).as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_their_tasks() {
        let workers = Workers::new(4, Level::new(), &|_| Ok(()));
        let squares = workers.map(200, |task, _| {
            std::thread::sleep(Duration::from_micros(50));
            Ok(task * task)
        });
        assert_eq!(squares.unwrap(), (0..200).map(|task| task * task).collect::<Vec<_>>());
    }

    #[test]
    fn the_monitor_stops_tasks_that_would_never_end() {
        let workers = Workers::new(3, Level::new(), &|_| Err(Error::Invalid("stop".into())));
        std::thread::sleep(ALONE_FOR);
        let outcome = workers.map::<()>(8, |_, progress| {
            loop {
                progress.advance(1)?;
            }
        });
        assert_eq!(outcome.unwrap_err().to_string(), "stop");
    }
}
