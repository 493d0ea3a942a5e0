//! Wakes an event loop at a given time. The runtime's own timers can be 2 ms late, which would count
//! in the latency of every paced operation.

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};

const STACK_BYTES: usize = 64 << 10;

/// Its thread ends when this is dropped.
pub struct Alarm(Arc<AlarmState>);

#[derive(Default)]
struct AlarmState {
    setting: Mutex<AlarmSetting>,
    has_changed: Condvar,
}

#[derive(Default)]
struct AlarmSetting {
    pending: Option<(Instant, Waker)>,
    is_closed: bool,
}

impl Alarm {
    pub fn start(set_up_thread: fn()) -> io::Result<Alarm> {
        let state = Arc::new(AlarmState::default());
        let thread_state = state.clone();
        let builder = std::thread::Builder::new().name("iogauge-alarm".to_owned());
        builder.stack_size(STACK_BYTES).spawn(move || {
            set_up_thread();
            thread_state.serve();
        })?;
        Ok(Alarm(state))
    }

    /// A setting for about the same time or an earlier one stays, since waking early does no harm.
    pub fn set(&self, time: Instant, waker: &Waker) {
        const TOLERANCE: Duration = Duration::from_micros(10);
        let mut setting = self.0.lock();
        if setting.pending.as_ref().is_none_or(|(pending_time, _)| *pending_time > time + TOLERANCE)
        {
            setting.pending = Some((time, waker.clone()));
            drop(setting);
            self.0.has_changed.notify_one();
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.0.lock().is_closed = true;
        self.0.has_changed.notify_one();
    }
}

impl AlarmState {
    fn lock(&self) -> MutexGuard<'_, AlarmSetting> {
        self.setting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) {
        let mut setting = self.lock();
        while !setting.is_closed {
            let now = Instant::now();
            if let Some((_, waker)) = setting.pending.take_if(|(time, _)| *time <= now) {
                drop(setting);
                waker.wake();
                setting = self.lock();
            } else if let Some(time_left) = setting.pending.as_ref().map(|(time, _)| *time - now) {
                let woken = self.has_changed.wait_timeout(setting, time_left);
                setting = woken.unwrap_or_else(PoisonError::into_inner).0;
            } else {
                setting = self.has_changed.wait(setting).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }
}
