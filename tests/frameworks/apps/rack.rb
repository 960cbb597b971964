# Answers with the handler that ran, and with the query and the body as Rack read them.
require "json"
require "sinatra/base"
require "webrick"

class App < Sinatra::Base
  set environment: :production, method_override: true, strict_paths: false, dump_errors: false

  def answer(handler)
    fields = request.media_type == "application/json" ? JSON.parse(request.body.tap(&:rewind).read) : request.POST
    headers "X-Handler" => handler
    JSON.generate(method: request.request_method, query: request.GET, body: fields)
  end

  # Rails gives every route this optional format.
  get("/purge/:id(.:format)?") { answer "guarded" }
  %i[get post put patch delete].each do |verb|
    send(verb, "/admin(.:format)?") { answer "guarded" }
    send(verb, "/*") { answer "other" }
  end
end

no_delay = ->(socket) { socket.setsockopt(:TCP, :NODELAY, true) }
server = WEBrick::HTTPServer.new(BindAddress: "127.0.0.1", Port: 0, AccessLog: [], AcceptCallback: no_delay)
server.mount "/", Rack::Handler::WEBrick, App
puts "127.0.0.1:#{server[:Port]}"
$stdout.flush
server.start
