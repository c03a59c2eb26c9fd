//! The process's connections to S3, set up from the environment and run on threads of their own.
//!
//! A caller waits on a channel, not on a runtime, so it may itself be inside one. A forked child has none of its parent's
//! threads or sockets, and starts its own.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use object_store::aws::AmazonS3Builder;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};
use ticklake_core::{Error, PerProcess, Result};
use tokio::runtime::{Builder, Handle, Runtime};

const TIMEOUT: &str = "TICKLAKE_S3_TIMEOUT";
const INSTANCE_CREDENTIALS: &str = "TICKLAKE_S3_INSTANCE_CREDENTIALS";
const CREDENTIALS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
/// The first that is set counts.
const ENDPOINTS: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// For this long after a request got no answer, others fail at once. Otherwise each task of a query would wait in turn.
const SILENCE: Duration = Duration::from_millis(500);

/// The variables that bear on S3.
#[derive(PartialEq)]
struct Environment(BTreeMap<String, String>);

struct Clients {
    runtime: Runtime,
    by_bucket: HashMap<String, Arc<Client>>,
}

pub(super) struct Client {
    pub(super) store: Arc<dyn ObjectStore>,
    environment: Environment,
    runtime: Handle,
    timeout: Duration,
    /// When a request last got no answer, and why.
    silence: Mutex<Option<(Instant, String)>>,
}

/// Why a request failed.
pub(super) enum Failure {
    NotFound,
    /// A range lies beyond the object's end.
    TooShort,
    /// No answer came.
    Unreachable(String),
    Other(String),
}

impl Client {
    /// The client for a bucket, as the environment describes it now: keys may have been renewed.
    pub(super) fn of(bucket: &str) -> Result<Arc<Self>> {
        static CLIENTS: PerProcess<Clients> = PerProcess::new();
        let (environment, mut clients) = (Environment::read(), CLIENTS.lock());
        let clients = match &mut *clients {
            Some(clients) => clients,
            None => {
                let runtime =
                    Builder::new_multi_thread().worker_threads(2).thread_name("ticklake-s3").enable_all().build();
                clients.insert(Clients { runtime: runtime.map_err(Error::internal)?, by_bucket: HashMap::new() })
            }
        };
        if let Some(client) = clients.by_bucket.get(bucket).filter(|client| client.environment == environment) {
            return Ok(client.clone());
        }
        let (store, timeout) = (environment.connect(bucket)?, environment.timeout()?);
        let runtime = clients.runtime.handle().clone();
        let client = Arc::new(Self { store, environment, runtime, timeout, silence: Mutex::default() });
        clients.by_bucket.insert(bucket.to_owned(), client.clone());
        Ok(client)
    }

    /// Waits for work that makes its requests through [`Client::request`].
    pub(super) fn wait<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T, Failure> {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.runtime.spawn(async move { drop(sender.send(work.await)) });
        receiver.recv().unwrap_or_else(|_| Err(Failure::Other("the request could not be made".to_owned())))
    }

    /// One request and its retries, within the timeout.
    pub(super) async fn request<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, Failure> {
        let silence = || self.silence.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, why)) = silence().clone().filter(|(since, _)| since.elapsed() < SILENCE) {
            return Err(Failure::Unreachable(why));
        }
        let endpoint = self.environment.endpoint().map_or("S3", |(_, endpoint)| endpoint);
        let why = match tokio::time::timeout(self.timeout, request).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => {
                // An answer's text can quote the request and its token, so only its status and its code are passed on.
                let text = error.to_string();
                let between = |start, end| Some(text.split_once(start)?.1.split_once(end)?.0);
                let is_word = |code: &&str| code.len() < 64 && code.bytes().all(|byte| byte.is_ascii_alphanumeric());
                match (between("status code: ", ":"), between("<Code>", "</Code>").filter(is_word)) {
                    (_, Some("InvalidRange")) => return Err(Failure::TooShort),
                    (_, Some("NoSuchKey") | None) if matches!(error, object_store::Error::NotFound { .. }) => {
                        return Err(Failure::NotFound);
                    }
                    (Some(status), code) => {
                        let code = code.map_or_else(String::new, |code| format!(" ({code})"));
                        return Err(Failure::Other(self.redacted(format!("{endpoint} answered {status}{code}"))));
                    }
                    (None, _) => self.redacted(format!("{endpoint} cannot be used: {}", first_cause(&error))),
                }
            }
            Err(_) => format!("{endpoint} did not answer within {:?} ({TIMEOUT} sets the seconds)", self.timeout),
        };
        *silence() = Some((Instant::now(), why.clone()));
        Err(Failure::Unreachable(why))
    }

    fn redacted(&self, text: String) -> String {
        CREDENTIALS
            .iter()
            .filter_map(|name| self.environment.get(name))
            .fold(text, |text, key| text.replace(key, "***"))
    }
}

fn first_cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a (dyn std::error::Error + 'static) {
    error.source().map_or(error, first_cause)
}

impl Environment {
    fn read() -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            let name = name.to_str().filter(|name| name.starts_with("AWS_") || name.starts_with("TICKLAKE_S3_"))?;
            (!value.is_empty()).then(|| (name.to_owned(), value.to_string_lossy().into_owned()))
        });
        Self(variables.collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }

    /// The variable that names it, and its address.
    fn endpoint(&self) -> Option<(&str, &str)> {
        ENDPOINTS.into_iter().find_map(|name| Some((name, self.get(name)?)))
    }

    fn timeout(&self) -> Result<Duration> {
        let Some(text) = self.get(TIMEOUT) else { return Ok(DEFAULT_TIMEOUT) };
        let seconds = text.trim().parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
        let refuse = || Error::invalid(format!("{TIMEOUT}: \"{text}\" is not a number of seconds, up to a day"));
        seconds.map(Duration::from_secs_f64).ok_or_else(refuse)
    }

    fn connect(&self, bucket: &str) -> Result<Arc<dyn ObjectStore>> {
        let is_unfit = |value: &str| !value.bytes().all(|byte| byte.is_ascii_graphic());
        let mut headers = CREDENTIALS.iter().chain(&["AWS_REGION", "AWS_DEFAULT_REGION"]);
        if let Some(name) = headers.find(|name| self.get(name).is_some_and(is_unfit)) {
            return Err(Error::invalid(format!("{name} has a space, a line break or a character that is not ASCII")));
        }
        let is_plain = |url: reqwest::Url| {
            ["http", "https"].contains(&url.scheme())
                && url.username().is_empty()
                && url.password().or(url.query()).is_none()
        };
        if let Some((name, _)) = self.endpoint().filter(|(_, url)| is_unfit(url) || !url.parse().is_ok_and(is_plain)) {
            return Err(Error::invalid(format!("{name} is not an address such as https://s3.example.com:9000")));
        }
        let is_http = self.endpoint().is_some_and(|(_, endpoint)| endpoint.starts_with("http://"));
        let backoff = BackoffConfig { max_backoff: Duration::from_secs(2), ..BackoffConfig::default() };
        let mut builder = AmazonS3Builder::new()
            .with_client_options(ClientOptions::new().with_timeout_disabled().with_allow_http(is_http))
            .with_retry(RetryConfig { backoff, max_retries: 5, retry_timeout: self.timeout()? });
        for (name, value) in
            self.0.iter().filter(|(name, _)| name.starts_with("AWS_") && !ENDPOINTS.contains(&&***name))
        {
            if let Ok(key) = name.to_ascii_lowercase().parse() {
                builder = builder.with_config(key, value);
            }
        }
        if let Some((_, endpoint)) = self.endpoint() {
            builder = builder.with_endpoint(endpoint);
        }
        // With no keys the builder would go looking for a metadata service, which only the user may ask for.
        builder = match CREDENTIALS.map(|name| self.get(name)) {
            _ if self.is_on("AWS_SKIP_SIGNATURE") => {
                builder.with_skip_signature(true).with_access_key_id("").with_secret_access_key("")
            }
            [Some(_), Some(_), _] => builder,
            [None, None, _] if self.is_on(INSTANCE_CREDENTIALS) => builder,
            _ => {
                return Err(Error::invalid(format!(
                    "there are no credentials for S3: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
                     {INSTANCE_CREDENTIALS}=true to use this machine's role, or AWS_SKIP_SIGNATURE=true for a public bucket"
                )));
            }
        };
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is small and builds anywhere")]
        drop(rustls::crypto::ring::default_provider().install_default());
        match builder.with_bucket_name(bucket).build() {
            Ok(store) => Ok(Arc::new(store)),
            Err(error) => Err(Error::invalid(format!("the AWS_ variables cannot be used: {error}"))),
        }
    }
}
